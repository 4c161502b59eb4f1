//! One read from a log, as batches that are ready to be sent.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use kafka_protocol::ResponseError;
use stripelog_access::{Gate, Permit};
use stripelog_engine::{Entry, Error, Offset};
use stripelog_records::{Served, Server};
use stripelog_topics::Partition;

use crate::{
    aside::aside,
    refusal::{Refusal, Result},
};

/// Entries share memory with the rest of their chunk, so less than this is copied out.
const COPY_BELOW_BYTES: usize = 64 << 10;

pub(super) struct Read {
    pub batches: Vec<Served>,
    /// Where the next read begins.
    pub end: u64,
    pub bytes: usize,
    pub memory: Arc<Permit>,
}

/// Reads about `max_bytes` from the start of `offsets`, and at least one batch unless the offsets
/// have no records.
pub(super) async fn read(
    gate: Gate,
    partition: Arc<Partition>,
    Range { start, end }: Range<u64>,
    max_bytes: usize,
    mut needed_bytes: usize,
) -> Result<Read> {
    // Waiting for memory with the bytes in hand would let it grow with the number of consumers. So
    // they are dropped, and read again.
    loop {
        let mut memory = gate.reserve(needed_bytes).await;
        let entries = match partition.log.read_once(Offset(start)..Offset(end), max_bytes).await {
            Err(Error::Skipped { offsets, .. }) => {
                // Else a consumer would not learn that it has reached the end until the log grows.
                let last = (offsets.end.0 >= end).then(|| Served::gap(offsets.end.0));
                let bytes = last.as_ref().map_or(0, Served::bytes);
                memory.shrink_to(bytes);
                let (batches, memory) = (Vec::from_iter(last), Arc::new(memory));
                return Ok(Read { batches, end: offsets.end.0, bytes, memory });
            }
            entries => entries?,
        };
        needed_bytes = entries.iter().map(|it| it.data.len()).sum();
        if !memory.try_grow(needed_bytes.saturating_sub(memory.bytes())) {
            continue;
        }
        let server = Server::new(start, partition.watch.offsets()?.start.0);
        let batches = convert(server, entries, max_bytes).await?;
        let nothing = || Refusal::new(ResponseError::KafkaStorageError, "a read gave no records");
        let end = batches.last().ok_or_else(nothing)?.end;
        let bytes = batches.iter().map(Served::bytes).sum();
        needed_bytes = needed_bytes.max(bytes);
        memory.shrink_to(bytes);
        if memory.try_grow(bytes - memory.bytes()) {
            return Ok(Read { batches, end, bytes, memory: Arc::new(memory) });
        }
    }
}

/// An entry that cannot be read fails only the read that begins with it.
async fn convert(
    mut server: Server,
    mut entries: Vec<Entry>,
    max_bytes: usize,
) -> Result<Vec<Served>> {
    let bytes: usize = entries.iter().map(|it| it.data.len()).sum();
    if bytes < COPY_BELOW_BYTES {
        entries.iter_mut().for_each(|it| it.data = Bytes::copy_from_slice(&it.data));
    }
    let is_quick = !entries.iter().any(|it| server.must_convert(it));
    let work = move || match (server.extend(&entries, max_bytes), server.finish()) {
        (Err(unreadable), batches) if batches.is_empty() => Err(unreadable.into()),
        (_, batches) => Ok(batches),
    };
    if is_quick { work() } else { aside(work).await? }
}
