//! The options and limits of groups.

use std::{ops::RangeInclusive, time::Duration};

/// Of the id of a group or an instance, and of the name of a protocol. A key must hold a group's id.
pub const MAX_NAME_BYTES: usize = 512;
pub const MAX_MEMBERS: usize = 5000;
pub const MAX_PROTOCOLS: usize = 16;
/// Of all that a member says of itself when it joins.
pub const MAX_PROFILE_BYTES: usize = 1 << 20;
/// Of the text that is committed with an offset.
pub const MAX_METADATA_BYTES: usize = 4096;
pub const SESSION_TIMEOUTS_MS: RangeInclusive<i32> = 1000..=30 * 60 * 1000;

/// How consumer groups use time and memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupOptions {
    /// How long an empty group waits for more members after one has joined, so that consumers that
    /// start together rebalance once. Default 3 s.
    pub initial_delay: Duration,
    /// How long, at least, a group keeps its offsets when it has no members and commits nothing. They
    /// then go only while offsets take over half of their memory. Default 30 days.
    pub retention: Duration,
    /// Half is for groups and their members, and half for offsets. They take at most as much again
    /// of the store's memory for keys. Default 32 MiB.
    pub memory_bytes: usize,
}

impl Default for GroupOptions {
    fn default() -> Self {
        Self {
            initial_delay: Duration::from_secs(3),
            retention: Duration::from_secs(30 * 24 * 60 * 60),
            memory_bytes: 32 << 20,
        }
    }
}
