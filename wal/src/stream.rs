//! Where a stream lives, and places in it.

use std::{ops::Range, rc::Rc};

use stripelog_disk::{Context, DiskId, Member};
use stripelog_ec::{
    Code, Grid,
    block::{Identity, Kind, PAYLOAD_BYTES},
};

/// One disk's share of a stream.
#[derive(Clone)]
pub struct Ring {
    /// The disk that holds it.
    pub disk: DiskId,
    /// That disk, if it is present.
    pub member: Option<Rc<Member>>,
    /// The blocks that it takes there.
    pub blocks: Range<u64>,
}

impl Ring {
    /// Maps `count` positions to the disk, as (first block, blocks before it, length) of the one or
    /// two pieces that they make.
    pub(crate) fn pieces(
        &self,
        position: u64,
        count: usize,
    ) -> impl Iterator<Item = (u64, usize, usize)> + use<> {
        let first = self.blocks.start + position % (self.blocks.end - self.blocks.start);
        let before_wrap = (self.blocks.end - first).min(count as u64) as usize;
        [(first, 0, before_wrap), (self.blocks.start, before_wrap, count - before_wrap)]
            .into_iter()
            .filter(|&(_, _, length)| length > 0)
    }
}

/// The WAL of one epoch.
#[derive(Clone)]
pub struct Stream {
    /// The epoch of its writer.
    pub epoch: u64,
    /// The code of its widest frames. There are at least as many rings as it has shards.
    pub code: Code,
    /// The most blocks of any ring that are in use at once, and so how far recovery scans.
    pub span_blocks: u64,
    /// Its rings.
    pub rings: Vec<Ring>,
}

impl Stream {
    /// The narrowest shape that holds `payload_bytes` in the fewest rows.
    pub(crate) fn grid(&self, payload_bytes: usize) -> Grid {
        let blocks = payload_bytes.div_ceil(PAYLOAD_BYTES).max(1);
        let rows = blocks.div_ceil(self.code.data());
        let code = Code::new(blocks.div_ceil(rows), self.code.parity());
        Grid { code: code.expect("narrower than a valid code"), rows }
    }

    pub(crate) fn identity(&self, context: &Context, ring: usize, position: u64) -> Identity {
        context.identity(Kind::Ring, self.epoch, self.rings[ring].disk.0.into(), position)
    }
}

/// A boundary between two frames.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// The number of the frame after it.
    pub frame: u64,
    /// For each ring, how many blocks the frames before it took.
    pub rings: Vec<u64>,
}

impl Position {
    /// The start of a new stream.
    pub fn first(context: &Context, stream: &Stream) -> Self {
        // A random first number tells this stream's blocks from those of earlier ones by more
        // bits than the checksum alone.
        Self { frame: context.host.random() >> 32, rings: vec![0; stream.rings.len()] }
    }
}
