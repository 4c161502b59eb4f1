//! A consumer's place in one partition, and what has been read ahead from there.

use std::{collections::VecDeque, sync::Arc};

use kafka_protocol::ResponseError;
use stripelog_access::{Gate, Permit};
use stripelog_records::Served;
use stripelog_topics::Partition;
use tokio_util::task::AbortOnDropHandle;

use super::read::{Read, read};
use crate::refusal::{Refusal, Result};

/// Until a read has shown better.
const GUESSED_RECORD_BYTES: usize = 1 << 10;

/// A batch, and the memory of the read that it came with.
pub(super) type Piece = (Served, Arc<Permit>);

struct Reading {
    task: AbortOnDropHandle<Result<Read>>,
    expected_bytes: usize,
}

pub(super) struct Cursor {
    pub partition: Arc<Partition>,
    /// The number of the connection's last fetch that took from it.
    pub turn: u64,
    /// What the consumer will ask for if it reads on.
    offset: u64,
    is_sequential: bool,
    ready: VecDeque<Piece>,
    ready_bytes: usize,
    /// Where the ready batches end, and the read under way begins.
    read_to: u64,
    reading: Option<Reading>,
    record_bytes: usize,
}

impl Cursor {
    pub fn new(partition: Arc<Partition>) -> Self {
        Self {
            partition,
            turn: 0,
            offset: 0,
            is_sequential: false,
            ready: VecDeque::new(),
            ready_bytes: 0,
            read_to: 0,
            reading: None,
            record_bytes: GUESSED_RECORD_BYTES,
        }
    }

    pub fn seek(&mut self, offset: u64) {
        self.is_sequential = self.offset == offset && self.turn > 0;
        if std::mem::replace(&mut self.offset, offset) != offset {
            self.give_back_memory();
        }
    }

    pub fn give_back_memory(&mut self) {
        (self.ready, self.ready_bytes) = (VecDeque::new(), 0);
        (self.read_to, self.reading) = (self.offset, None);
    }

    /// Whether the consumer went on from where an earlier answer ended.
    pub fn is_sequential(&self) -> bool {
        self.is_sequential
    }

    pub fn read_to(&self) -> u64 {
        self.read_to
    }

    pub fn is_reading(&self) -> bool {
        self.reading.is_some()
    }

    /// Those that are ready or being read.
    pub fn held_bytes(&self) -> usize {
        self.ready_bytes + self.reading.as_ref().map_or(0, |it| it.expected_bytes)
    }

    /// Begins to read up to `end`, which is past [`Cursor::read_to`].
    pub fn start_read(&mut self, gate: &Gate, end: u64, max_bytes: usize) {
        let records = usize::try_from(end - self.read_to).unwrap_or(usize::MAX);
        let expected_bytes = records.saturating_mul(self.record_bytes).min(max_bytes);
        let (gate, partition) = (gate.clone(), self.partition.clone());
        let task =
            tokio::spawn(read(gate, partition, self.read_to..end, max_bytes, expected_bytes));
        self.reading = Some(Reading { task: AbortOnDropHandle::new(task), expected_bytes });
    }

    /// Waits for the read under way, if there is one. Dropping the future loses nothing.
    pub async fn finish_read(&mut self) -> Result<()> {
        let Some(Reading { task, .. }) = &mut self.reading else { return Ok(()) };
        let done = task.await;
        self.reading = None;
        let Read { batches, end, bytes, memory } =
            done.map_err(|error| Refusal::new(ResponseError::UnknownServerError, error))??;
        if let Some(record_bytes @ 1..) = bytes.checked_div((end - self.read_to) as usize) {
            self.record_bytes = record_bytes + 1;
        }
        (self.read_to, self.ready_bytes) = (end, self.ready_bytes + bytes);
        self.ready.extend(batches.into_iter().map(|batch| (batch, memory.clone())));
        Ok(())
    }

    /// The length of the next batch, if it is ready.
    pub fn next_bytes(&self) -> Option<usize> {
        self.ready.front().map(|(batch, _)| batch.bytes())
    }

    pub fn take(&mut self) -> Option<Piece> {
        let piece = self.ready.pop_front()?;
        (self.offset, self.ready_bytes) = (piece.0.end, self.ready_bytes - piece.0.bytes());
        Some(piece)
    }
}
