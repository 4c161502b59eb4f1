//! Bytes moved, split by purpose, from which write amplification follows.

use std::ops::{AddAssign, Sub};

use stripelog_ec::{
    Grid,
    block::{BLOCK_BYTES, PAYLOAD_BYTES},
};

/// The bytes that one tier has written and read.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message)]
pub struct Traffic {
    /// Users' bytes written.
    #[prost(uint64, tag = "1")]
    pub payload: u64,
    /// Parity written for them.
    #[prost(uint64, tag = "2")]
    pub parity: u64,
    /// Zeros written to fill rows of blocks.
    #[prost(uint64, tag = "3")]
    pub padding: u64,
    /// Headers and checksums, and all of the indexes, checkpoints and roots.
    #[prost(uint64, tag = "4")]
    pub metadata: u64,
    /// Bytes read.
    #[prost(uint64, tag = "5")]
    pub read: u64,
    /// Data written again by cleaning and repair, with its parity.
    #[prost(uint64, tag = "6")]
    pub upkeep: u64,
}

impl Traffic {
    /// The cost of writing `grid` when it holds `filled` bytes, `payload` of them the user's.
    pub fn of_grid(grid: Grid, filled: usize, payload: usize) -> Self {
        let trailers = grid.code.data() * grid.rows * (BLOCK_BYTES - PAYLOAD_BYTES);
        Self {
            payload: payload as u64,
            parity: (grid.code.parity() * grid.rows * BLOCK_BYTES) as u64,
            padding: (grid.capacity() - filled) as u64,
            metadata: (filled - payload + trailers) as u64,
            ..Self::default()
        }
    }

    /// The cost of writing `bytes` that hold nothing of the user's.
    pub fn of_metadata(bytes: usize) -> Self {
        Self { metadata: bytes as u64, ..Self::default() }
    }

    /// The cost of writing `bytes` that were on the disks before.
    pub fn of_upkeep(bytes: usize) -> Self {
        Self { upkeep: bytes as u64, ..Self::default() }
    }

    /// All bytes written.
    pub fn written(&self) -> u64 {
        self.payload + self.parity + self.padding + self.metadata + self.upkeep
    }

    fn combine(self, other: Self, with: fn(u64, u64) -> u64) -> Self {
        Self {
            payload: with(self.payload, other.payload),
            parity: with(self.parity, other.parity),
            padding: with(self.padding, other.padding),
            metadata: with(self.metadata, other.metadata),
            read: with(self.read, other.read),
            upkeep: with(self.upkeep, other.upkeep),
        }
    }
}

impl AddAssign for Traffic {
    fn add_assign(&mut self, other: Self) {
        *self = self.combine(other, u64::saturating_add);
    }
}

impl Sub for Traffic {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }
}
