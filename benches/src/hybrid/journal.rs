//! Writes each batch to the rings of three SSDs.

use std::{
    slice::Chunks,
    sync::mpsc::{Receiver, Sender},
};

use anyhow::{Context, Result, ensure};
use stripelog_disk::BufferPool;
use stripelog_ec::block::BLOCK_BYTES;

use super::{
    RING_BYTES,
    disk::{self, Disk},
};

/// A record's length and checksum.
const HEADER_BYTES: usize = 8;

/// A batch in the rings.
#[derive(Clone, Copy)]
pub struct Frame {
    /// It never wraps.
    pub position: u64,
    /// Without the padding.
    pub len: usize,
}

impl Frame {
    pub fn end(&self) -> u64 {
        self.position + self.len.next_multiple_of(BLOCK_BYTES) as u64
    }
}

pub struct Journal<'a> {
    ssds: &'a [Disk],
    pool: &'a BufferPool,
    written: Sender<Frame>,
    released: Receiver<u64>,
    head: u64,
    tail: u64,
}

impl<'a> Journal<'a> {
    pub fn new(
        ssds: &'a [Disk],
        pool: &'a BufferPool,
        written: Sender<Frame>,
        released: Receiver<u64>,
    ) -> Self {
        Self { ssds, pool, written, released, head: 0, tail: 0 }
    }

    pub fn commit(&mut self, records: Chunks<u8>) -> Result<()> {
        let len = records.clone().map(|record| HEADER_BYTES + record.len()).sum();
        // A longer one could wait for room that the dumper is holding back to fill its run.
        ensure!(len as u64 <= RING_BYTES / 4, "the batch is too long for the hybrid's ring");
        let mut buffer = self.pool.take_blocks(usize::div_ceil(len, BLOCK_BYTES));
        let mut at = 0;
        for record in records {
            let header = [record.len() as u32, crc32fast::hash(record)].map(u32::to_le_bytes);
            for part in [header.as_flattened(), record] {
                buffer[at..at + part.len()].copy_from_slice(part);
                at += part.len();
            }
        }
        if self.head % RING_BYTES + buffer.len() as u64 > RING_BYTES {
            self.head = self.head.next_multiple_of(RING_BYTES);
        }
        let (frame, bytes) = (Frame { position: self.head, len }, buffer.freeze());
        while frame.end() - self.tail > RING_BYTES {
            self.tail = self.released.recv().context("the dumper stopped")?;
        }
        let write = |ssd: &Disk| ssd.write(bytes.clone(), frame.position % RING_BYTES);
        disk::wait(self.ssds.iter().map(write).collect())?;
        self.head = frame.end();
        self.written.send(frame).context("the dumper stopped")
    }
}
