//! One read from a log, as batches that are ready to be sent.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use stripelog_access::{Gate, Permit};
use stripelog_engine::{Entry, Error, Offset};
use stripelog_records::{Served, Server};
use stripelog_topics::Partition;

use crate::refusal::{Result, aside};

/// Entries share memory with the rest of their chunk, so less than this is copied out.
const COPY_BELOW_BYTES: usize = 64 << 10;
/// Converting fewer records takes less time than handing them to another thread is worth.
const QUICK_RECORDS: u64 = 256;
const QUICK_BYTES: usize = 16 << 10;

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
    offsets: Range<u64>,
    max_bytes: usize,
    mut expected_bytes: usize,
) -> Result<Read> {
    loop {
        let mut memory = gate.reserve(expected_bytes).await;
        let (batches, end) = batches(&partition, offsets.clone(), max_bytes).await?;
        let bytes = batches.iter().map(Served::bytes).sum();
        memory.shrink_to(bytes);
        if memory.try_grow(bytes - memory.bytes()) {
            return Ok(Read { batches, end, bytes, memory: Arc::new(memory) });
        }
        // Waiting with the batches in hand would let memory grow with the number of consumers.
        expected_bytes = bytes;
    }
}

async fn batches(
    partition: &Partition,
    Range { start, end }: Range<u64>,
    max_bytes: usize,
) -> Result<(Vec<Served>, u64)> {
    let mut entries = match partition.log.read_once(Offset(start)..Offset(end), max_bytes).await {
        Err(Error::Skipped { offsets, .. }) => return Ok((Vec::new(), offsets.end.0)),
        entries => entries?,
    };
    let bytes: usize = entries.iter().map(|it| it.data.len()).sum();
    if bytes < COPY_BELOW_BYTES {
        entries.iter_mut().for_each(|it| it.data = Bytes::copy_from_slice(&it.data));
    }
    let server = Server::new(start, partition.watch.offsets()?.start.0);
    let records: u64 = entries.iter().map(|it| u64::from(it.records)).sum();
    let is_quick = (bytes <= QUICK_BYTES && records <= QUICK_RECORDS)
        || !entries.iter().any(|it| server.must_convert(it));
    let batches = match is_quick {
        true => convert(server, &entries, max_bytes),
        false => aside(move || convert(server, &entries, max_bytes)).await?,
    }?;
    let end = batches.last().map_or(end, |batch| batch.end);
    Ok((batches, end))
}

/// An entry that cannot be read fails only the read that begins with it.
fn convert(mut server: Server, entries: &[Entry], max_bytes: usize) -> Result<Vec<Served>> {
    match (server.extend(entries, max_bytes), server.finish()) {
        (Err(unreadable), batches) if batches.is_empty() => Err(unreadable.into()),
        (_, batches) => Ok(batches),
    }
}
