//! Files that stand in for disks, and the kernel's count of what reaches real ones.

use std::{
    fs::{self, File},
    os::unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use rustix::fs::{OFlags, major, minor};
use stripelog_disk::BufferPool;

const MIB: usize = 1 << 20;

/// Opens a file or device for direct IO.
pub fn open_direct(path: &Path, flags: OFlags) -> Result<File> {
    let flags = (OFlags::DIRECT | flags).bits() as i32;
    let opened = File::options().read(true).write(true).custom_flags(flags).open(path);
    opened.with_context(|| format!("cannot open {} for direct IO", path.display()))
}

/// Makes `count` files. The first `written_bytes` of each are written in advance with `pattern`, so
/// that the file system has nothing left to allocate there.
pub fn make_files(
    stem: &Path,
    count: usize,
    bytes: u64,
    written_bytes: u64,
    pattern: &[u8],
) -> Result<Vec<PathBuf>> {
    let mut filling = BufferPool::new(0).take(MIB);
    filling.iter_mut().zip(pattern.iter().cycle()).for_each(|(byte, value)| *byte = *value);
    let make = |number: usize| {
        let path = stem.with_extension(number.to_string());
        File::create_new(&path)?.set_len(bytes)?;
        let file = open_direct(&path, OFlags::empty())?;
        (0..written_bytes).step_by(MIB).try_for_each(|at| file.write_all_at(&filling, at))?;
        file.sync_all()?;
        Ok(path)
    };
    (0..count).map(make).collect()
}

/// `major:minor` of the block device that `path` is, or else lies on.
pub fn number(path: &Path) -> Result<String> {
    let file = fs::metadata(path)?;
    let device = if file.file_type().is_block_device() { file.rdev() } else { file.dev() };
    Ok(format!("{}:{}", major(device), minor(device)))
}

/// Bytes moved.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moved {
    /// To the disks.
    pub written: u64,
    /// From the disks.
    pub read: u64,
}

impl Moved {
    /// What anyone has moved so far on the devices of `paths`, if the kernel counts it.
    pub fn on(paths: &[PathBuf]) -> Option<Self> {
        const SECTORS_READ_FIELD: usize = 2;
        const SECTORS_WRITTEN_FIELD: usize = 6;
        const SECTOR_BYTES: u64 = 512;
        let mut sum = Self::default();
        for path in paths {
            let counters = format!("/sys/dev/block/{}/stat", number(path).ok()?);
            let counters = fs::read_to_string(counters).ok()?;
            let field = |at| counters.split_whitespace().nth(at)?.parse::<u64>().ok();
            sum.read += field(SECTORS_READ_FIELD)? * SECTOR_BYTES;
            sum.written += field(SECTORS_WRITTEN_FIELD)? * SECTOR_BYTES;
        }
        Some(sum)
    }

    /// What has been moved on the devices of `paths` since [`Moved::on`] gave `before`.
    pub fn since(before: Option<Self>, paths: &[PathBuf]) -> Option<Self> {
        let (before, now) = (before?, Self::on(paths)?);
        Some(Self { written: now.written - before.written, read: now.read - before.read })
    }
}
