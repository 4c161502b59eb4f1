//! The time, for timeouts and for what is stored.

use std::time::{Instant, SystemTime};

#[derive(Clone, Copy)]
pub struct Now {
    pub instant: Instant,
    /// Seconds since the Unix epoch.
    pub unix_s: u64,
}

impl Now {
    pub fn read() -> Self {
        let unix_s = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        Self { instant: Instant::now(), unix_s }
    }
}
