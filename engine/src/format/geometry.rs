//! What is fixed when a store is made, and where things lie on a disk.

use stripelog_disk::LABEL_BLOCKS;
use stripelog_ec::{Code, block::BLOCK_BYTES};

pub(crate) const ROOT_SLOT_BLOCKS: u64 = 64;
/// The ring follows the label and the root slots. On an HDD, zones follow the ring.
pub(crate) const RING_START: u64 = 256;

pub(crate) fn root_slot_start(slot: usize) -> u64 {
    LABEL_BLOCKS + slot as u64 * ROOT_SLOT_BLOCKS
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Geometry {
    pub wal_code: Code,
    pub data_code: Code,
    pub zone_rows: u32,
    /// A segment seals itself when its entries reach this length.
    pub segment_bytes: u64,
}

impl Geometry {
    /// What a zone takes of its disk.
    pub fn zone_bytes(&self) -> u64 {
        u64::from(self.zone_rows) * BLOCK_BYTES as u64
    }
}
