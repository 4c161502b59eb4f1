//! The record that maps a band to its zones.

use prost::Message;
use stripelog_disk::DiskId;
use stripelog_ec::{Code, block::PAYLOAD_BYTES};

use super::{BandId, MAX_COUNT, Malformed};

/// What a band holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, prost::Enumeration)]
#[repr(i32)]
pub(crate) enum Kind {
    Flush = 0,
    Bypass = 1,
    Index = 2,
    Chain = 3,
}

/// What is known of the rows of a band that the code cannot rebuild.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub(crate) enum Harm {
    /// None was found, or nothing refers to them.
    None = 0,
    /// The index has yet to tell whether they matter.
    Suspected = 1,
    Proven = 2,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Message)]
pub(crate) struct Zone {
    #[prost(uint32, tag = "1")]
    pub disk: u32,
    #[prost(uint32, tag = "2")]
    pub index: u32,
}

impl Zone {
    pub fn disk(&self) -> DiskId {
        DiskId(self.disk)
    }
}

#[derive(Clone, PartialEq, Eq, Message)]
pub(crate) struct BandRecord {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint32, tag = "2")]
    pub parity: u32,
    /// One for each shard, data first.
    #[prost(message, repeated, tag = "3")]
    pub zones: Vec<Zone>,

    /// Rows handed out so far.
    #[prost(uint32, tag = "4")]
    pub rows: u32,
    /// The length of the extents that are still referred to.
    #[prost(uint64, tag = "5")]
    pub live_bytes: u64,
    #[prost(enumeration = "Kind", tag = "6")]
    pub kind: i32,
    /// The class of lifetimes that it was opened for.
    #[prost(uint32, tag = "7")]
    pub class: u32,
    #[prost(enumeration = "Harm", tag = "8")]
    pub harm: i32,
}

impl BandRecord {
    pub fn id(&self) -> BandId {
        BandId(self.id)
    }

    pub fn code(&self) -> Result<Code, Malformed> {
        let parity = self.parity as usize;
        Code::new(self.zones.len().saturating_sub(parity), parity).map_err(|_| Malformed("band"))
    }

    pub fn row_bytes(&self) -> u64 {
        ((self.zones.len() - self.parity as usize) * PAYLOAD_BYTES) as u64
    }

    /// Whether a record from a disk makes sense.
    pub fn is_sound(&self, zone_rows: u32) -> bool {
        self.code().is_ok() && self.rows <= zone_rows && self.id.max(self.live_bytes) < MAX_COUNT
    }
}
