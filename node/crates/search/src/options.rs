//! What the index may use.

use std::{num::NonZero, time::Duration};

/// The settings of a node's index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SearchOptions {
    /// The memory for indexing, merging and caching, of all topics together. Default 512 MiB.
    pub memory_bytes: usize,
    /// How many threads index at once. Default: one for each core, at most 4.
    pub threads: usize,
    /// How long a search may take, waiting included. Default 30 s.
    pub timeout: Duration,
    /// How many searches run at once. Sixteen times as many may wait. Default 4.
    pub max_searches: usize,
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self {
            memory_bytes: 512 << 20,
            threads: std::thread::available_parallelism().map_or(1, NonZero::get).min(4),
            timeout: Duration::from_secs(30),
            max_searches: 4,
        }
    }
}
