//! Reads a journal back, and codes it onto the HDDs.

use std::{
    io,
    sync::mpsc::{Receiver, Sender},
    thread,
};

use anyhow::Result;
use stripelog_disk::BufferPool;
use stripelog_ec::{
    Code, Grid,
    block::{BLOCK_BYTES, PAYLOAD_BYTES},
};

use super::{
    HDD_BYTES, RING_BYTES,
    disk::{self, Disk, Ticket},
    journal::Frame,
};
use crate::coding;

/// Frames are dumped in runs of about this length.
const RUN_BYTES: u64 = RING_BYTES / 8;
const SHARD_BYTES: usize = 1 << 20;

pub struct Dumper<'a> {
    pub ssds: &'a [Disk],
    pub hdds: &'a [Disk],
    pub code: Code,
    pub pool: &'a BufferPool,
}

impl Dumper<'_> {
    /// Ends when the journal has, and all of it is durable on the HDDs.
    pub fn run(self, frames: Receiver<Frame>, release: Sender<u64>) -> Result<()> {
        let mut frames = frames.iter().peekable();
        while let Some(first) = frames.next() {
            let (mut run, mut end) = (vec![first], first.end());
            while end - first.position < RUN_BYTES
                && let Some(frame) = frames.next_if(|it| !it.position.is_multiple_of(RING_BYTES))
            {
                end = frame.end();
                run.push(frame);
            }
            let mut bytes = self.pool.take((end - first.position) as usize);
            self.read(&mut bytes, first.position % RING_BYTES)?;
            // The padding is left behind.
            let mut len = 0;
            for frame in run {
                let at = (frame.position - first.position) as usize;
                bytes.copy_within(at..at + frame.len, len);
                len += frame.len;
            }
            let stripes = bytes[..len].chunks(self.grid(SHARD_BYTES / BLOCK_BYTES).capacity());
            let mut tickets: Vec<_> = stripes.flat_map(|it| self.write_stripe(it)).collect();
            tickets.extend(self.hdds.iter().map(Disk::flush));
            disk::wait(tickets)?;
            // A journal that has ended needs no room.
            let _ = release.send(end);
        }
        Ok(())
    }

    /// Each copy gives a part, so that no one SSD holds the dump back.
    fn read(&self, bytes: &mut [u8], at: u64) -> io::Result<()> {
        let part_bytes = bytes.len().div_ceil(self.ssds.len()).next_multiple_of(BLOCK_BYTES);
        let parts = bytes.chunks_mut(part_bytes).zip((at..).step_by(part_bytes));
        thread::scope(|scope| {
            let reads = parts
                .zip(self.ssds)
                .map(|((part, at), ssd)| scope.spawn(move || ssd.read(part, at)));
            let reads: Vec<_> = reads.collect();
            reads.into_iter().try_for_each(|read| read.join().expect("no panic"))
        })
    }

    fn grid(&self, rows: usize) -> Grid {
        Grid { code: self.code, rows }
    }

    fn write_stripe(&self, payload: &[u8]) -> Vec<Ticket> {
        let grid = self.grid(payload.len().div_ceil(self.code.data() * PAYLOAD_BYTES));
        let mut stripe = self.pool.take(grid.bytes());
        grid.write(&mut stripe, 0, payload);
        grid.pad(&mut stripe, payload.len());
        coding::seal(grid, &mut stripe);
        let (stripe, span) = (stripe.freeze(), HDD_BYTES - SHARD_BYTES as u64);
        let shards = (0..).map(|shard| stripe.slice(grid.shard_range(shard)));
        self.hdds.iter().zip(shards).map(|(hdd, shard)| hdd.append(shard, span)).collect()
    }
}
