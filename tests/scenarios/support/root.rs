//! Loop devices and small file systems, which undo themselves. Each needs root, and says so.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

fn tool(command: &mut Command) -> Option<String> {
    let output = command.output().ok().filter(|output| output.status.success());
    if output.is_none() {
        // Not `eprintln`, which the test harness would hide.
        let line = format!("skipped: it needs root and {:?}\n", command.get_program());
        std::io::stderr().write_all(line.as_bytes()).unwrap();
    }
    output.map(|output| String::from_utf8_lossy(&output.stdout).trim().into())
}

pub struct LoopDevice {
    pub path: String,
    backing: File,
}

impl LoopDevice {
    pub fn new(backing_path: &Path, bytes: usize) -> Option<Self> {
        let backing = File::create(backing_path).unwrap();
        backing.set_len(bytes as u64).unwrap();
        let path = tool(Command::new("losetup").args(["--find", "--show"]).arg(backing_path))?;
        Some(Self { path, backing })
    }

    /// From now on all its IO fails.
    pub fn kill(&self) {
        let size = format!("/sys/block/{}/size", self.path.trim_start_matches("/dev/"));
        // A write between the two steps makes the file grow again.
        while fs::read_to_string(&size).unwrap().trim() != "0" {
            self.backing.set_len(0).unwrap();
            tool(Command::new("losetup").args(["--set-capacity", &self.path])).unwrap();
        }
    }
}

impl Drop for LoopDevice {
    fn drop(&mut self) {
        let _ = Command::new("losetup").args(["--detach", &self.path]).status();
    }
}

pub struct SmallFileSystem(PathBuf);

impl SmallFileSystem {
    pub fn at(folder: PathBuf, size: &str) -> Option<Self> {
        fs::create_dir(&folder).unwrap();
        let size = format!("size={size}");
        tool(Command::new("mount").args(["-t", "tmpfs", "-o", &size, "none"]).arg(&folder))?;
        Some(Self(folder))
    }
}

impl Drop for SmallFileSystem {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}
