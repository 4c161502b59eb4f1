//! Room that a sparse file keeps past its end, so that the checkpoint of a deletion can still be
//! written when another program has filled the file system.

use std::{
    ops::Range,
    os::fd::AsFd,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use rustix::fs::{fstat, ftruncate};

const BYTES: u64 = 2 << 20;
/// With less, taking the ballast would itself bring the file system close to full.
const AMPLE_BYTES: u64 = 16 * BYTES;

/// The room lies in the file, and so outlasts the process that took it.
#[derive(Debug, Default)]
pub struct Ballast {
    was_taken: AtomicBool,
}

impl Ballast {
    /// The range to allocate after a file of `file_bytes`, if it is time to.
    pub fn due(&self, file_bytes: u64, spare_bytes: u64) -> Option<Range<u64>> {
        let is_due = spare_bytes >= AMPLE_BYTES && !self.was_taken.swap(true, Relaxed);
        is_due.then(|| file_bytes..file_bytes + BYTES)
    }

    /// Gives the room back. Failing that, the write that wanted it reports the lack.
    pub fn release(&self, file: impl AsFd) {
        // ext4 ignores a hole punched past the end, but truncating to the same length frees it.
        let _ = fstat(&file).and_then(|status| ftruncate(&file, status.st_size as u64));
        self.was_taken.store(false, Relaxed);
    }
}
