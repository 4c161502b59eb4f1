//! The records of a batch, one by one.

use std::{borrow::Cow, ops::Range};

use stripelog_engine::{Entry, Timestamp};

use super::{
    codec,
    error::BadBatch,
    header::{HEADER_BYTES, Header, Producer},
};
use crate::{Record, tag::KAFKA, varint::take_signed};

/// The most that the records of a stored batch take once inflated. Lowering it would make stored
/// batches unreadable.
pub const MAX_INFLATED_BYTES: usize = 64 << 20;
const NO_TIME: i64 = -1;

/// The time that Kafka's clients see for `time`.
pub fn millis(time: Timestamp) -> i64 {
    time.0.div_euclid(1000)
}

/// A record without its headers.
pub(crate) struct Fields<'a> {
    pub time: Option<Timestamp>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
}

/// A batch whose records are inflated.
pub(crate) struct Body<'a> {
    pub header: Header,
    pub bytes: Cow<'a, [u8]>,
}

impl<'a> Body<'a> {
    pub fn of(header: Header, batch: &'a [u8], limit: usize) -> Result<Self, BadBatch> {
        Ok(Self { header, bytes: codec::decode(header.codec(), &batch[HEADER_BYTES..], limit)? })
    }

    pub fn of_entry(entry: &'a Entry) -> Result<Self, BadBatch> {
        Self::of(header_of(entry)?, &entry.data, MAX_INFLATED_BYTES)
    }

    /// Checks and visits the first `count` records, and gives the bytes after them.
    pub fn walk<'b>(
        &'b self,
        count: u32,
        mut visit: impl FnMut(u32, Fields<'b>),
    ) -> Result<&'b [u8], BadBatch> {
        let mut rest = &self.bytes[..];
        for index in 0..count {
            let record = take_bytes(&mut rest).flatten();
            let record = record.ok_or(BadBatch::Malformed("it has fewer records than it says"))?;
            let fields = self.parse(record, index);
            visit(index, fields.ok_or(BadBatch::Malformed("a record breaks the format"))?);
        }
        Ok(rest)
    }

    fn parse<'b>(&self, record: &'b [u8], index: u32) -> Option<Fields<'b>> {
        let (_attributes, mut rest) = record.split_first()?;
        let rest = &mut rest;
        let millis = self.header.millis(take_signed(rest)?);
        (take_int(rest)? == i64::from(index)).then_some(())?;
        let (key, value) = (take_bytes(rest)?, take_bytes(rest)?);
        for _header in 0..u32::try_from(take_int(rest)?).ok()? {
            // Consumers decode the names of headers, and stop at one that is not text.
            str::from_utf8(take_bytes(rest)??).ok()?;
            take_bytes(rest)?;
        }
        let time = (millis != NO_TIME).then(|| Timestamp(millis.saturating_mul(1000)));
        rest.is_empty().then_some(Fields { time, key, value })
    }
}

/// The header of a stored batch, if it agrees with its entry.
pub(crate) fn header_of(entry: &Entry) -> Result<Header, BadBatch> {
    let header = Header::of(&entry.data)?;
    let agrees = header.records == entry.records;
    agrees.then_some(header).ok_or(BadBatch::Malformed("its entry has another count of records"))
}

/// Who sent `entry`, if it is the batch of an idempotent producer.
pub fn producer_of(entry: &Entry) -> Option<Producer> {
    header_of(entry).ok().filter(|_| entry.tag == KAFKA)?.producer
}

/// Visits the records of a stored batch at `offsets`, which lie within it.
pub(crate) fn for_each(
    entry: &Entry,
    offsets: Range<u64>,
    mut visit: impl FnMut(Record<'_>),
) -> Result<(), BadBatch> {
    let body = Body::of_entry(entry)?;
    let walked = body.walk((offsets.end - entry.offset.0) as u32, |index, fields| {
        let (offset, Fields { time, key, value }) = (entry.offset.0 + u64::from(index), fields);
        if offset >= offsets.start {
            visit(Record { offset, time: time.unwrap_or(entry.times.min), key, value });
        }
    });
    walked.map(drop)
}

/// Java's consumers stop at a length or a count that is spelled in over five bytes.
fn take_int(bytes: &mut &[u8]) -> Option<i64> {
    let before = bytes.len();
    take_signed(bytes).filter(|_| before - bytes.len() <= 5)
}

/// The inner `None` is Kafka's null.
fn take_bytes<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match take_int(bytes)? {
        -1 => Some(None),
        len => bytes.split_off(..usize::try_from(len).ok()?).map(Some),
    }
}
