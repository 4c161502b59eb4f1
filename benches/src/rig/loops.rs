//! Loop devices and mounts that go when they are dropped.

use std::{
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};

use crate::tool;

/// Ctrl-C does not reach it, so what it makes is known and what it removes is gone.
fn sheltered(program: &str) -> Command {
    let mut command = Command::new(program);
    command.process_group(0);
    command
}

fn remove(command: &mut Command) {
    if let Err(error) = tool::run(command) {
        eprintln!("part of the rig is left: {error:#}");
    }
}

pub struct Loop {
    pub path: PathBuf,
}

impl Loop {
    pub fn attach(file: &Path) -> Result<Self> {
        let options = ["--find", "--show", "--direct-io=on"];
        let device = Self { path: tool::run(sheltered("losetup").args(options).arg(file))?.into() };
        // The kernel falls back to the page cache without a word.
        let is_direct = tool::run(sheltered("losetup").args(["-nO", "DIO"]).arg(&device.path))?;
        ensure!(is_direct == "1", "a loop device cannot do direct IO on {}", file.display());
        Ok(device)
    }
}

impl Drop for Loop {
    fn drop(&mut self) {
        remove(sheltered("losetup").arg("--detach").arg(&self.path));
    }
}

pub struct Mount(PathBuf);

impl Mount {
    pub fn new(device: &Path, folder: &Path) -> Result<Self> {
        tool::run(sheltered("mount").args(["-o", "noatime"]).args([device, folder]))?;
        Ok(Self(folder.to_owned()))
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        remove(sheltered("umount").arg(&self.0));
    }
}
