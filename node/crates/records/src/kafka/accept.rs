//! Checks a producer's batch, so that nothing stored is unreadable later.

use stripelog_engine::{Bytes, NewEntry, TimeRange};

use super::{
    body::{Body, MAX_INFLATED_BYTES},
    error::BadBatch,
    header::{self, Header},
};
use crate::tag::KAFKA;

/// A batch that is fit to be stored.
#[derive(Debug)]
pub struct Accepted {
    /// Its bytes as they came, with the count and the times of its records.
    pub entry: NewEntry,
    /// How many offsets it takes.
    pub records: u32,

    /// The length of its records, without compression.
    pub inflated_bytes: usize,
}

/// Checks every record of `batch`. Compressed, they may inflate to `limit` bytes, and never past
/// [`MAX_INFLATED_BYTES`].
pub fn accept(batch: Bytes, limit: usize) -> Result<Accepted, BadBatch> {
    let header = Header::of(&batch)?;
    let Header { records, producer, .. } = header;
    if !header::is_intact(&batch) {
        return Err(BadBatch::Checksum);
    }
    if header.is_transactional() {
        return Err(BadBatch::Transactional);
    }
    if records == 0 || i64::from(header.last_offset_delta) != i64::from(records) - 1 {
        return Err(BadBatch::Malformed("its count of records and its last offset disagree"));
    }
    if producer.is_some_and(|it| it.epoch < 0 || it.sequence < 0) {
        return Err(BadBatch::Malformed("it has a producer id, but no epoch or sequence"));
    }
    let body = Body::of(header, &batch, limit.min(MAX_INFLATED_BYTES))?;
    // Some producers leave the header's latest time unset, so it is not believed.
    let mut times: Option<TimeRange> = None;
    let rest = body.walk(records, |_, fields| {
        if let Some(time) = fields.time.map(TimeRange::at) {
            times = Some(times.map_or(time, |times| times.union(time)));
        }
    })?;
    if !rest.is_empty() {
        return Err(BadBatch::Malformed("it has more records than it says"));
    }
    let inflated_bytes = body.bytes.len();
    let entry = NewEntry::new(batch).records(records).tag(KAFKA);
    let entry = times.into_iter().fold(entry, NewEntry::times);
    Ok(Accepted { entry, records, inflated_bytes })
}
