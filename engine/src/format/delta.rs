//! The messages of checkpoints.

use bytes::Bytes;
use prost::Message;

use super::{BandRecord, RetentionRecord};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, prost::Enumeration)]
#[repr(i32)]
pub(crate) enum Role {
    Log = 0,
    /// A finished blob: a log whose offsets count bytes.
    Blob = 1,
    /// A blob that is being written and has no name yet.
    Staged = 2,
    /// Kept only until its space is released.
    Deleted = 3,
}

/// The state of a log as commits left it.
#[derive(Clone, PartialEq, Eq, Message)]
pub(crate) struct LogChange {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(enumeration = "Role", tag = "2")]
    pub role: i32,
    /// Absent if the link before has it.
    #[prost(string, optional, tag = "3")]
    pub name: Option<String>,
    #[prost(uint64, tag = "4")]
    pub start: u64,
    #[prost(uint64, tag = "5")]
    pub end: u64,
    #[prost(uint64, tag = "6")]
    pub open_segment_bytes: u64,
    /// The ends of the segments sealed since the link before.
    #[prost(uint64, repeated, tag = "7")]
    pub seals: Vec<u64>,
    #[prost(message, optional, tag = "8")]
    pub retention: Option<RetentionRecord>,
}

/// What a checkpoint did to a log's index.
#[derive(Clone, PartialEq, Eq, Message)]
pub(crate) struct IndexChange {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    /// Pieces that end at or before this have given their space back.
    #[prost(uint64, tag = "2")]
    pub released: u64,
    #[prost(uint64, tag = "3")]
    pub held_bytes: u64,
    /// Encoded pieces. They replace every piece that ends after the first of them starts.
    #[prost(bytes = "bytes", repeated, tag = "4")]
    pub pieces: Vec<Bytes>,
    /// Encoded pieces before those. Each replaces the one that has the same end.
    #[prost(bytes = "bytes", repeated, tag = "5")]
    pub rewritten: Vec<Bytes>,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub(crate) struct KeyChange {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    /// Absent for a deletion.
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub value: Option<Bytes>,
}

/// One link of the checkpoint chain: what changed since the link before, or everything.
#[derive(Clone, PartialEq, Eq, Message)]
pub(crate) struct Delta {
    #[prost(message, repeated, tag = "1")]
    pub logs: Vec<LogChange>,
    #[prost(message, repeated, tag = "2")]
    pub keys: Vec<KeyChange>,
    #[prost(message, repeated, tag = "3")]
    pub indexes: Vec<IndexChange>,
    #[prost(uint64, repeated, tag = "4")]
    pub removed_logs: Vec<u64>,
    /// A band with no live bytes is removed.
    #[prost(message, repeated, tag = "5")]
    pub bands: Vec<BandRecord>,
    #[prost(uint64, tag = "6")]
    pub next_log: u64,
    /// The arrival time in force in the WAL.
    #[prost(sint64, tag = "7")]
    pub clock: i64,
}
