//! What a path is, what it lies on and what it holds. Nothing here locks or writes, so it also
//! works on the disks of a running store.

mod content;
mod drives;
mod mounts;

use std::{
    collections::BTreeSet,
    fs::{self, Metadata},
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::Path,
};

use super::error::OpenError;
pub use content::Content;
pub use drives::Drive;

/// Equal for two paths to one disk, through symbolic links, hard links or device nodes. It does not
/// last across a reboot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DiskIdentity {
    device: u64,
    /// A block device has none: all its nodes are the same disk.
    inode: Option<u64>,
}

impl DiskIdentity {
    fn of(metadata: &Metadata) -> Self {
        if metadata.file_type().is_block_device() {
            Self { device: metadata.rdev(), inode: None }
        } else {
            Self { device: metadata.dev(), inode: Some(metadata.ino()) }
        }
    }
}

/// What the kernel knows about a path. Finding it out reads nothing from the disk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    /// Which disk it is.
    pub identity: DiskIdentity,
    /// What it lies on, through partitions, file systems, loop devices, LVM and RAID. Never empty.
    pub drives: BTreeSet<Drive>,
}

impl Probe {
    /// Probes a file or a block device, or a folder in which a file is to be made.
    pub fn of(path: impl AsRef<Path>) -> Result<Probe, OpenError> {
        let path = path.as_ref();
        let metadata = fs::metadata(path).map_err(|cause| OpenError::opening(path, cause))?;
        if !(metadata.is_file() || metadata.is_dir() || metadata.file_type().is_block_device()) {
            return Err(OpenError::not_a_disk(path));
        }
        let drives = drives::under(path, &metadata).into_iter().collect();
        Ok(Probe { identity: DiskIdentity::of(&metadata), drives })
    }

    /// Whether any of it lives in memory, and so is lost in a power cut.
    pub fn is_in_memory(&self) -> bool {
        self.drives.iter().any(|drive| drive.is_memory)
    }

    /// A drive whose failure would take both.
    pub fn shared_drive(&self, other: &Probe) -> Option<&Drive> {
        self.drives.iter().find(|drive| other.drives.contains(drive))
    }
}
