//! The kernel's count of what reaches a block device.

use std::{fs, path::Path};

use rustix::fs::{major, minor, stat};

/// The bytes written so far, by anyone, to the device under `path`, if it is on one.
pub fn bytes_written(path: &Path) -> Option<u64> {
    const SECTORS_WRITTEN_FIELD: usize = 6;
    const SECTOR_BYTES: u64 = 512;
    let device = stat(path).ok()?.st_dev;
    let counters = format!("/sys/dev/block/{}:{}/stat", major(device), minor(device));
    let counters = fs::read_to_string(counters).ok()?;
    let sectors: u64 = counters.split_whitespace().nth(SECTORS_WRITTEN_FIELD)?.parse().ok()?;
    Some(sectors * SECTOR_BYTES)
}
