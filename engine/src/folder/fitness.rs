//! What a disk must pass to join a store, new or old, and what is then done to it.

use std::{
    collections::BTreeMap,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use stripelog_disk::{
    Tier,
    real::{Content, DiskFile, Probe},
};
use stripelog_ec::block::BLOCK_BYTES;

use super::{FolderError, SETTINGS_FILE, unfit};
use crate::{Layout, Result};

pub(super) fn check_name(folder: &Path, path: &Path) -> Result<()> {
    let settings = folder.join(SETTINGS_FILE);
    if path.to_string_lossy().starts_with(&*settings.to_string_lossy()) {
        let name = path.display();
        return unfit(format!("{name} is kept for the store's settings; choose another name"));
    }
    Ok(())
}

/// Gives a note on what will be destroyed, if anything.
pub(super) fn check_content(path: &Path, content: Content, wipe: bool) -> Result<Option<String>> {
    let name = path.display();
    let keep = match content {
        Content::Blank => return Ok(None),
        _ if wipe => return Ok(Some(format!("wiping {name} destroys {content}"))),
        Content::Stripelog(_) => {
            format!("to keep it, list it in its {SETTINGS_FILE} (`stripelog find` does so)")
        }
        _ => "choose another disk".to_owned(),
    };
    unfit(format!("{name} holds {content}; {keep}, or destroy that with --wipe"))
}

/// The codes count on disks that outlast a power cut and fail one at a time. Gives a note on each
/// breach that `is_testing` lets pass.
pub(super) fn check_fates<'a>(
    disks: impl IntoIterator<Item = (&'a Path, &'a Probe)>,
    is_testing: bool,
) -> Result<Vec<String>> {
    let disks: Vec<_> = disks.into_iter().collect();
    let mut notes = Vec::new();
    if let Some((path, _)) = disks.iter().find(|(_, probe)| probe.is_in_memory()) {
        let problem = format!("{} lives in memory, so a power cut loses it", path.display());
        if !is_testing {
            return unfit(format!("{problem}; name a real disk, or allow it with --testing"));
        }
        notes.push(problem);
    }
    let mut by_drive = BTreeMap::<_, Vec<_>>::new();
    for (path, probe) in disks {
        for drive in &probe.drives {
            by_drive.entry(drive).or_default().push(path.display());
        }
    }
    for (drive, sharers) in by_drive {
        let [first, second, ..] = &sharers[..] else { continue };
        if !is_testing {
            return unfit(format!(
                "{first} and {second} share one device, {drive}, and would fail together; name \
                 one disk for each device, or allow it with --testing"
            ));
        }
        notes.push(format!(
            "{} of these disks share one device, {drive}: if it fails, they are all lost",
            sharers.len()
        ));
    }
    Ok(notes)
}

/// Gives an existing file the mode of a new one. A device's mode is the system's to set.
pub(super) fn make_private(file: &DiskFile) -> Result<(), FolderError> {
    if !file.is_file() {
        return Ok(());
    }
    fs::set_permissions(file.path(), Permissions::from_mode(0o600))
        .map_err(FolderError::io("set the mode of", file.path()))
}

pub(super) fn wipe(file: &DiskFile, content: Content) -> Result<(), FolderError> {
    if content == Content::Blank {
        return Ok(());
    }
    file.wipe_signatures().map_err(FolderError::io("wipe", file.path()))
}

/// So that commits do not wait for the file system to find space.
pub(super) fn write_ring(file: &DiskFile, tier: Tier, layout: &Layout) -> Result<(), FolderError> {
    if !file.is_file() {
        return Ok(());
    }
    let ring = layout.ring_range(tier);
    let blocks = ring.start / BLOCK_BYTES as u64..ring.end / BLOCK_BYTES as u64;
    file.write_zeros(blocks).map_err(FolderError::io("write", file.path()))
}
