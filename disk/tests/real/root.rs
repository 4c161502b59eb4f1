//! Loop devices and mounts, which undo themselves. Each gives `None` where it cannot be had.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use crate::support::{blank_file, say};

/// Runs a tool on `path` and gives its output, or says why the test is skipped.
pub fn tool(command: &str, path: &Path) -> Option<String> {
    let mut words = command.split(' ');
    let failure = match Command::new(words.next().unwrap()).args(words).arg(path).output() {
        Ok(output) if output.status.success() => {
            return Some(String::from_utf8_lossy(&output.stdout).trim().to_owned());
        }
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Err(error) => error.to_string(),
    };
    say(&format!("skipped: `{command}` failed: {failure}"));
    None
}

pub fn root_tool(command: &str, path: &Path) -> Option<String> {
    if !rustix::process::geteuid().is_root() {
        say("skipped: it needs root");
        return None;
    }
    tool(command, path)
}

pub struct LoopDevice {
    pub path: PathBuf,
    pub backing_file: PathBuf,
    _folder: Option<TempDir>,
}

impl LoopDevice {
    pub fn blank(bytes: u64, sector_bytes: u32) -> Option<Self> {
        let (folder, file) = blank_file(bytes);
        let mut device = Self::over(&file, sector_bytes)?;
        device._folder = Some(folder);
        Some(device)
    }

    pub fn over(file: &Path, sector_bytes: u32) -> Option<Self> {
        let path = root_tool(&format!("losetup --find --show --sector-size {sector_bytes}"), file)?;
        Some(Self { path: path.into(), backing_file: file.into(), _folder: None })
    }

    /// How many cache flushes the device has been sent.
    pub fn flushes(&self) -> u64 {
        let stat = Path::new("/sys/block").join(self.path.file_name().unwrap()).join("stat");
        fs::read_to_string(stat).unwrap().split_whitespace().nth(15).unwrap().parse().unwrap()
    }
}

impl Drop for LoopDevice {
    fn drop(&mut self) {
        tool("losetup --detach", &self.path);
    }
}

pub struct Mounted {
    folder: TempDir,
    pub device: Option<LoopDevice>,
}

impl Mounted {
    pub fn new(file_system: &str, device: Option<LoopDevice>) -> Option<Self> {
        let folder = tempfile::tempdir().unwrap();
        let source = device.as_ref().map_or("none", |device| device.path.to_str().unwrap());
        root_tool(&format!("mount -t {file_system} {source}"), folder.path())?;
        Some(Self { folder, device })
    }

    /// A new ext4 with no work left to do in the background.
    pub fn ext4() -> Option<Self> {
        let device = LoopDevice::blank(64 << 20, 512)?;
        tool("mkfs.ext4 -q -b 4096 -E lazy_itable_init=0,lazy_journal_init=0", &device.path)?;
        Self::new("ext4", Some(device))
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Makes all writes to the file system hang, for as long as the result lives.
    pub fn freeze(&self) -> Option<Frozen<'_>> {
        tool("fsfreeze --freeze", self.path()).map(|_| Frozen(self))
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        tool("umount --lazy", self.path());
    }
}

pub struct Frozen<'a>(&'a Mounted);

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        tool("fsfreeze --unfreeze", self.0.path());
    }
}
