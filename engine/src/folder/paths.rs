//! Paths that need not exist yet, and how the settings file spells them.

use std::{
    fs::{self, File},
    path::{Component, Path, PathBuf},
};

use stripelog_disk::real::Probe;

use super::{FolderError, absolute, unfit};
use crate::Result;

const STABLE_NAMES: &str = "/dev/disk/by-id";

/// `path` itself if it exists, or else the closest folder above it that does.
pub(super) fn nearest_existing(path: &Path) -> &Path {
    path.ancestors().find(|path| path.exists()).unwrap_or(path)
}

/// An absolute path without `..` or links, as far as it exists.
pub(super) fn resolve(path: &Path) -> Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for part in absolute(path)?.components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    Ok(resolved)
}

/// Keeps the last name as it is: a link there is often the stable name of a device.
pub(super) fn resolve_parent(path: &Path) -> Result<PathBuf> {
    let path = absolute(path)?;
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => Ok(resolve(parent)?.join(name)),
        _ => resolve(&path),
    }
}

/// Relative within the folder, so that it can be moved, and by a name that outlasts a reboot.
pub(super) fn listing(folder: &Path, path: &Path, probe: &Probe) -> Result<String> {
    let listed = match path.strip_prefix(folder) {
        Ok(inside) => inside.to_owned(),
        Err(_) => stable_name(path, probe).unwrap_or_else(|| path.to_owned()),
    };
    match listed.into_os_string().into_string() {
        Ok(text) => Ok(text),
        Err(_) => unfit(format!("the path {path:?} is not UTF-8; rename it, or name a link to it")),
    }
}

fn stable_name(path: &Path, probe: &Probe) -> Option<PathBuf> {
    if !path.exists() || path.is_file() || path.starts_with("/dev/disk") {
        return None;
    }
    let names = fs::read_dir(STABLE_NAMES).ok()?.flatten().map(|entry| entry.path());
    names.filter(|name| Probe::of(name).is_ok_and(|it| it.identity == probe.identity)).min()
}

/// The room for this user on the file system that holds `path`, or would.
pub(super) fn free_bytes(path: &Path) -> Result<u64> {
    let space = rustix::fs::statvfs(nearest_existing(path))
        .map_err(|errno| FolderError::io("measure the free space for", path)(errno.into()))?;
    Ok(space.f_bavail.saturating_mul(space.f_frsize))
}

pub(super) fn sync_parent(path: &Path) -> Result<(), FolderError> {
    let folder = path.parent().unwrap_or(path);
    File::open(folder).and_then(|folder| folder.sync_all()).map_err(FolderError::io("sync", folder))
}
