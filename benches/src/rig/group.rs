//! A control group that limits this process's IO on each device.

use std::{
    fs,
    path::{Path, PathBuf},
    process,
};

use anyhow::{Context, Result};

/// What one device may do each second, in reading and again in writing.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    /// Millions of bytes.
    pub megabytes: u64,
    /// Requests. The kernel may count a long one as several.
    pub requests: u64,
}

#[derive(Clone, Copy)]
pub enum Version {
    One,
    Two,
}

impl Version {
    pub fn find() -> Option<Self> {
        let controllers = fs::read_to_string(Self::Two.root().join("cgroup.subtree_control"));
        if controllers.is_ok_and(|list| list.split_whitespace().any(|name| name == "io")) {
            return Some(Self::Two);
        }
        Self::One.root().join("blkio.throttle.write_bps_device").exists().then_some(Self::One)
    }

    fn root(self) -> &'static Path {
        Path::new(match self {
            Self::One => "/sys/fs/cgroup/blkio",
            Self::Two => "/sys/fs/cgroup",
        })
    }

    /// The group that this process is in.
    fn current(self) -> Result<PathBuf> {
        let marker = match self {
            Self::One => ":blkio:/",
            Self::Two => "::/",
        };
        let groups = fs::read_to_string("/proc/self/cgroup")?;
        let (_, path) = groups.lines().find_map(|it| it.split_once(marker)).context("no group")?;
        Ok(self.root().join(path))
    }
}

pub struct Group {
    version: Version,
    path: PathBuf,
    home: PathBuf,
}

impl Group {
    /// Makes a group, and moves this process there until it is dropped.
    pub fn enter() -> Result<Self> {
        let version = Version::find().context("no control group can limit IO")?;
        let path = version.root().join(format!("stripelog-rig-{}", process::id()));
        let home = version.current()?;
        fs::create_dir(&path).with_context(|| format!("cannot make {}", path.display()))?;
        let group = Self { version, path, home };
        join(&group.path)?;
        Ok(group)
    }

    /// `device` is `major:minor`.
    pub fn throttle(&self, device: &str, Limit { megabytes, requests }: Limit) -> Result<()> {
        let bytes = megabytes * 1_000_000;
        let limits = [
            ("read_bps", "rbps", bytes),
            ("write_bps", "wbps", bytes),
            ("read_iops", "riops", requests),
            ("write_iops", "wiops", requests),
        ];
        limits.into_iter().try_for_each(|(file, key, value)| match self.version {
            Version::One => set(
                &self.path.join(format!("blkio.throttle.{file}_device")),
                format!("{device} {value}"),
            ),
            Version::Two => set(&self.path.join("io.max"), format!("{device} {key}={value}")),
        })
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Err(error) = join(&self.home).and_then(|()| Ok(fs::remove_dir(&self.path)?)) {
            eprintln!("{} is left: {error:#}", self.path.display());
        }
    }
}

fn join(group: &Path) -> Result<()> {
    set(&group.join("cgroup.procs"), process::id().to_string())
}

fn set(file: &Path, value: String) -> Result<()> {
    fs::write(file, &value).with_context(|| format!("cannot write {value} to {}", file.display()))
}
