//! SSDs and HDDs on one real disk: loop devices, throttled by a control group.
//!
//! Dropping the rig removes all that it made. What uses its devices must be dropped first.

mod group;
mod loops;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use tempfile::TempDir;

pub use self::group::Limit;
use self::{
    group::Group,
    loops::{Loop, Mount},
};
use crate::{device, interrupt, tool};

/// This process is in the rig's control group for as long as the rig lasts.
pub struct Rig {
    // In the order of their removal. The limits go first, so as not to slow the rest.
    group: Group,
    mounts: Vec<Mount>,
    loops: Vec<Loop>,
    folder: TempDir,
}

impl Rig {
    /// Why there can be no rig here, if there is a reason.
    pub fn obstacle() -> Option<String> {
        let mut tools = ["losetup", "mkfs.ext4", "mount", "umount"].into_iter();
        if !rustix::process::geteuid().is_root() {
            Some("it needs root".to_owned())
        } else if let Some(tool) = tools.find(|tool| !tool::exists(tool)) {
            Some(format!("{tool} is not installed"))
        } else if !Path::new("/dev/loop-control").exists() {
            Some("there are no loop devices".to_owned())
        } else {
            group::Version::find().is_none().then(|| "no control group can limit IO".to_owned())
        }
    }

    /// A rig with no disks yet, whose files go in a new folder within `parent`.
    pub fn new(parent: &Path) -> Result<Self> {
        let folder = TempDir::new_in(parent)?;
        Ok(Self { group: Group::enter()?, mounts: Vec::new(), loops: Vec::new(), folder })
    }

    /// Adds blank devices. Writes to their first `allocated_bytes` do not wait for the file system
    /// underneath to find space.
    pub fn add(&mut self, count: usize, bytes: u64, allocated_bytes: u64) -> Result<Vec<PathBuf>> {
        let first = self.loops.len();
        let stem = self.folder.path().join(format!("disks{first}"));
        for file in device::make_files(&stem, count, bytes, allocated_bytes, &[0])? {
            interrupt::check()?;
            self.loops.push(Loop::attach(&file)?);
        }
        Ok(self.loops[first..].iter().map(|it| it.path.clone()).collect())
    }

    /// Adds devices with ext4 on them. Gives the devices, and where they are mounted.
    pub fn add_mounted(&mut self, count: usize, bytes: u64) -> Result<[Vec<PathBuf>; 2]> {
        let (devices, mut folders) = (self.add(count, bytes, 0)?, Vec::new());
        for device in &devices {
            // Left until later, this would be counted as the peer's writing.
            let at_once = "-Elazy_itable_init=0,lazy_journal_init=0";
            tool::run(Command::new("mkfs.ext4").args(["-q", "-N256", at_once]).arg(device))?;
            let folder = self.folder.path().join(format!("mount{}", self.mounts.len()));
            fs::create_dir(&folder)?;
            self.mounts.push(Mount::new(device, &folder)?);
            folders.push(folder);
        }
        Ok([devices, folders])
    }

    /// Limits each of `devices`, for this process and its children.
    pub fn throttle(&self, devices: &[PathBuf], limit: Limit) -> Result<()> {
        devices.iter().try_for_each(|path| self.group.throttle(&device::number(path)?, limit))
    }
}
