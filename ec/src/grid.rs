//! The geometry of a buffer of shards, shared by WAL frames and stripes.

use std::{iter, ops::Range};

use crate::{
    Code, TooFewShards,
    block::{self, BLOCK_BYTES, Identity, PAYLOAD_BYTES, Tag},
};

/// A buffer that holds the shards of `code` one after the other, each `rows` blocks long.
///
/// The payload runs down the blocks of data shard 0, then down those of shard 1, and so on, so that
/// a short range of it lies on one disk. A row is the blocks at one position in all the shards, and
/// is what the code protects.
///
/// Methods panic if the buffer is shorter than [`Grid::bytes`] or a range is outside the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// The code of every row.
    pub code: Code,
    /// The number of blocks in a shard.
    pub rows: usize,
}

impl Grid {
    /// The length of the buffer.
    pub fn bytes(&self) -> usize {
        self.code.shards() * self.shard_bytes()
    }

    /// The length of the payload.
    pub fn capacity(&self) -> usize {
        self.code.data() * self.rows * PAYLOAD_BYTES
    }

    /// Where a shard lies in the buffer.
    pub fn shard_range(&self, shard: usize) -> Range<usize> {
        shard * self.shard_bytes()..(shard + 1) * self.shard_bytes()
    }

    /// Where a block lies in the buffer.
    pub fn block_range(&self, shard: usize, row: usize) -> Range<usize> {
        let start = shard * self.shard_bytes() + row * BLOCK_BYTES;
        start..start + BLOCK_BYTES
    }

    /// Copies `bytes` into the payload, from its offset `at`.
    pub fn write(&self, buffer: &mut [u8], at: usize, bytes: &[u8]) {
        for (place, part) in self.pieces(at..at + bytes.len()) {
            buffer[place].copy_from_slice(&bytes[part]);
        }
    }

    /// Zeroes the payload from its offset `from` to its end.
    pub fn pad(&self, buffer: &mut [u8], from: usize) {
        for (place, _) in self.pieces(from..self.capacity()) {
            buffer[place].fill(0);
        }
    }

    /// Fills `out` from the payload, from its offset `at`.
    pub fn read(&self, buffer: &[u8], at: usize, out: &mut [u8]) {
        for (place, part) in self.pieces(at..at + out.len()) {
            out[part].copy_from_slice(&buffer[place]);
        }
    }

    /// Computes the parity of `rows` and seals all their blocks, as `describe(shard, row)` says.
    pub fn seal(
        &self,
        buffer: &mut [u8],
        rows: Range<usize>,
        mut describe: impl FnMut(usize, usize) -> (Identity, Tag),
    ) {
        // Row by row, so that the checksums find in the first-level cache what the code just read.
        for row in rows {
            self.code.encode_in_place(self.payloads(buffer, row));
            for shard in 0..self.code.shards() {
                let (identity, tag) = describe(shard, row);
                block::seal(&mut buffer[self.block_range(shard, row)], &identity, tag);
            }
        }
    }

    /// Rebuilds the payload of each block whose shard is `wanted` and is not `present` in its row.
    /// It does not seal them, and stops at the first row that is beyond repair.
    pub fn repair(
        &self,
        buffer: &mut [u8],
        present: &[u32],
        wanted: u32,
    ) -> Result<(), TooFewShards> {
        assert_eq!(present.len(), self.rows, "each row needs its set of present shards");
        let mut first = 0;
        for run in present.chunk_by(|a, b| a == b) {
            if let Some(decoder) = self.code.decoder(run[0], wanted)? {
                for row in first..first + run.len() {
                    decoder.apply(self.payloads(buffer, row));
                }
            }
            first += run.len();
        }
        Ok(())
    }

    fn shard_bytes(&self) -> usize {
        self.rows * BLOCK_BYTES
    }

    fn payloads<'a>(&self, buffer: &'a mut [u8], row: usize) -> impl Iterator<Item = &'a mut [u8]> {
        let shards = buffer[..self.bytes()].chunks_mut(self.shard_bytes());
        shards.map(move |shard| &mut shard[row * BLOCK_BYTES..][..PAYLOAD_BYTES])
    }

    /// Cuts a range of the payload at block ends. Gives each piece's place in the buffer, and its
    /// place within the range.
    fn pieces(&self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        assert!(range.start <= range.end && range.end <= self.capacity(), "outside the payload");
        let mut done = 0;
        iter::from_fn(move || {
            let at = range.start + done;
            let (block, within) = (at / PAYLOAD_BYTES, at % PAYLOAD_BYTES);
            let len = (PAYLOAD_BYTES - within).min(range.end - at);
            let start = block * BLOCK_BYTES + within;
            done += len;
            (len > 0).then_some((start..start + len, done - len..done))
        })
    }
}
