//! An open, locked file or block device.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Seek, SeekFrom},
    ops::Range,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use rustix::{
    fs::{Advice, AtFlags, FlockOperation, OFlags, StatxFlags},
    io::Errno,
};
use stripelog_ec::block::BLOCK_BYTES;

use super::{ballast::Ballast, error::OpenError};
use crate::BufferPool;

const BLOCK: u64 = BLOCK_BYTES as u64;
/// The kernel tears down a killed process's io_uring in the background, and holds its files until
/// then. udev also locks a device for a moment after it was written.
const LOCK_RETRIES: u32 = 100;
const LOCK_PAUSE: Duration = Duration::from_millis(10);
const ZEROS_BYTES: usize = 1 << 20;
/// Other systems keep their signatures this close to the start or the end of a disk.
const EDGE_BYTES: u64 = 1 << 20;

/// A regular file or a block device that this process has to itself, until it is dropped.
#[derive(Debug)]
pub struct DiskFile {
    file: File,
    path: PathBuf,
    bytes: u64,
    is_file: bool,
    is_direct: bool,
    pub(super) ballast: Ballast,
}

impl DiskFile {
    /// Opens and locks a disk. If someone else has it, waits about a second for them to let go.
    pub fn open(path: impl AsRef<Path>) -> Result<DiskFile, OpenError> {
        let path = path.as_ref();
        for _ in 0..LOCK_RETRIES {
            match Self::try_open(path) {
                Err(OpenError::Locked { .. }) => thread::sleep(LOCK_PAUSE),
                outcome => return outcome,
            }
        }
        Self::try_open(path)
    }

    /// Durably makes a sparse file that only its owner can use, and opens it. Never overwrites.
    pub fn create(path: impl AsRef<Path>, bytes: u64) -> Result<DiskFile, OpenError> {
        let path = path.as_ref();
        let failed = |cause| OpenError::other(path, cause);
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path);
        let file = file.map_err(failed)?;
        let finish = || {
            file.set_len(bytes.min(i64::MAX as u64))?;
            file.sync_all()?;
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
            File::open(folder.unwrap_or(Path::new(".")))?.sync_all()
        };
        finish().map_err(failed).and_then(|()| Self::open(path)).inspect_err(|_| {
            // Left behind, it would stand in the way of the next attempt.
            let _ = fs::remove_file(path);
        })
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its size when it was opened.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The number of whole blocks.
    pub fn blocks(&self) -> u64 {
        self.bytes / BLOCK
    }

    /// Whether it is a regular file, and not a device.
    pub fn is_file(&self) -> bool {
        self.is_file
    }

    /// Whether its IO bypasses the page cache. It is as durable either way.
    pub fn is_direct(&self) -> bool {
        self.is_direct
    }

    /// What its file system has left for this user, if it is a file with holes to fill.
    pub(super) fn spare_bytes(&self) -> Option<u64> {
        // The ballast counts too: it covers holes that are smaller than itself.
        let has_holes = self.is_file && self.file.metadata().ok()?.blocks() * 512 < self.bytes;
        let space = has_holes.then(|| rustix::fs::fstatvfs(&self.file))?.ok()?;
        // File systems with no limit, such as ramfs, report no size.
        (space.f_blocks > 0).then(|| space.f_bavail.saturating_mul(space.f_frsize))
    }

    /// Durably writes zeros over `blocks`, blocking until it is done.
    ///
    /// A synchronous write to a part of a file that was never written must also commit the file
    /// system's journal. Writing a ring in advance takes that cost off its first lap.
    pub fn write_zeros(&self, blocks: Range<u64>) -> io::Result<()> {
        self.zero(self.byte_range(blocks.start, blocks.end.saturating_sub(blocks.start))?)?;
        self.file.sync_data()
    }

    /// Durably zeroes the first and the last MiB, so that nothing recognises the disk any more.
    pub fn wipe_signatures(&self) -> io::Result<()> {
        // A disk need not end on a block boundary, and GPT keeps a copy in the very last sector.
        self.set_direct(false)?;
        let zeroed = edges(self.bytes).into_iter().try_for_each(|edge| self.zero(edge));
        self.set_direct(self.is_direct)?;
        zeroed?;
        self.file.sync_data()?;
        self.forget_cached_pages();
        Ok(())
    }

    /// The bytes of `blocks` blocks from `first`. A write past the end would make a file grow.
    pub(super) fn byte_range(&self, first: u64, blocks: u64) -> io::Result<Range<u64>> {
        match first.checked_add(blocks) {
            Some(end) if end <= self.blocks() => Ok(first * BLOCK..end * BLOCK),
            _ => Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                format!("{blocks} blocks from {first} pass the disk's end at {}", self.blocks()),
            )),
        }
    }

    /// As [`DiskFile::open`], without the wait.
    pub fn try_open(path: &Path) -> Result<DiskFile, OpenError> {
        let failed = |cause| OpenError::opening(path, cause);
        let is_file = is_regular_file(path)?;
        // On a device, O_EXCL fails if it is mounted or claimed, and keeps it from becoming so.
        let flags = if is_file { OFlags::empty() } else { OFlags::EXCL };
        let mut options = OpenOptions::new();
        options.read(true).write(true).custom_flags(flags.bits() as i32);
        let mut file = options.open(path).map_err(failed)?;
        let bytes = file.seek(SeekFrom::End(0)).map_err(failed)?;
        if !is_file {
            check_device(path, &file, bytes)?;
        }
        rustix::fs::flock(&file, FlockOperation::NonBlockingLockExclusive)
            .map_err(|errno| failed(errno.into()))?;

        let (path_buf, ballast) = (path.into(), Ballast::default());
        let mut disk = DiskFile { file, path: path_buf, bytes, is_file, is_direct: false, ballast };
        disk.is_direct = disk.try_direct().map_err(failed)?;
        if !disk.is_direct {
            tracing::info!("{} has no direct IO, so it uses the page cache", path.display());
            // After a failed flush the cache can hold pages that never reached the disk.
            disk.forget_cached_pages();
        }
        Ok(disk)
    }

    fn try_direct(&self) -> io::Result<bool> {
        // Kernels before 6.1 do not tell the alignment.
        let wanted = StatxFlags::DIOALIGN;
        if let Ok(status) = rustix::fs::statx(&self.file, "", AtFlags::EMPTY_PATH, wanted)
            && status.stx_mask & wanted.bits() != 0
            && !(1..=BLOCK)
                .contains(&status.stx_dio_offset_align.max(status.stx_dio_mem_align).into())
        {
            return Ok(false);
        }
        match self.set_direct(true) {
            Ok(()) => Ok(true),
            Err(Errno::INVAL) => Ok(false),
            Err(errno) => Err(errno.into()),
        }
    }

    fn set_direct(&self, direct: bool) -> Result<(), Errno> {
        rustix::fs::fcntl_setfl(&self.file, if direct { OFlags::DIRECT } else { OFlags::empty() })
    }

    fn forget_cached_pages(&self) {
        // Only advice: some file systems are nothing but cache.
        let _ = rustix::fs::fadvise(&self.file, 0, None, Advice::DontNeed);
    }

    fn zero(&self, bytes: Range<u64>) -> io::Result<()> {
        let mut zeros = BufferPool::new(0).take(ZEROS_BYTES);
        zeros.fill(0);
        bytes.clone().step_by(ZEROS_BYTES).try_for_each(|at| {
            self.file.write_all_at(&zeros[..(bytes.end - at).min(ZEROS_BYTES as u64) as usize], at)
        })
    }
}

impl AsFd for DiskFile {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl Drop for DiskFile {
    fn drop(&mut self) {
        // Closing alone would leave it locked while io_uring or a forked child still refers to it.
        let _ = rustix::fs::flock(&self.file, FlockOperation::Unlock);
    }
}

/// Tells a file from a block device, and refuses all else before an open can hang on it.
pub(super) fn is_regular_file(path: &Path) -> Result<bool, OpenError> {
    let kind = fs::metadata(path).map_err(|cause| OpenError::opening(path, cause))?.file_type();
    if kind.is_file() || kind.is_block_device() {
        Ok(kind.is_file())
    } else {
        Err(OpenError::not_a_disk(path))
    }
}

/// The start and the end of a disk of this size. On a small one they overlap.
pub(super) fn edges(bytes: u64) -> [Range<u64>; 2] {
    [0..bytes.min(EDGE_BYTES), bytes.saturating_sub(EDGE_BYTES)..bytes]
}

fn check_device(path: &Path, device: &File, bytes: u64) -> Result<(), OpenError> {
    let failed = |errno: Errno| OpenError::opening(path, errno.into());
    if bytes == 0 {
        // An empty bay or a detached loop device opens all the same.
        return Err(failed(Errno::NOMEDIUM));
    }
    if u64::from(rustix::fs::ioctl_blksszget(device).map_err(failed)?) > BLOCK {
        // Writing one block would rewrite its neighbours, and a power cut could tear them.
        let advice = "format the drive with sectors of 512 or 4096 bytes";
        return Err(OpenError::unsuitable(path, "its sectors are larger than 4 KiB", advice));
    }
    Ok(())
}
