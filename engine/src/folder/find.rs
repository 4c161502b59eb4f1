//! Finds the disks of stores by their labels, and lists them in a folder again.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    os::unix::fs::FileTypeExt,
    path::{Path, PathBuf},
};

use stripelog_disk::{
    DiskId, StoreId, Tier,
    real::{Content, OpenError, Probe},
};
use stripelog_ec::block::BLOCK_BYTES;

use super::{Folder, FolderError, SETTINGS_FILE, fitness, lists, paths, settings, unfit};
use crate::{DiskState, Error, Result};

/// The labelled disks in some places. Searching only reads, and locks nothing. Its methods block.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Search {
    /// The disks of each store, in order of number. Some may have left it since they were labelled.
    pub stores: BTreeMap<StoreId, Vec<FoundDisk>>,
    /// What could not be read, and so may hide a disk, each in a sentence.
    pub problems: Vec<String>,
}

/// A disk with a label.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FoundDisk {
    /// Its number in its store.
    pub id: DiskId,
    /// Its tier.
    pub tier: Tier,
    /// Where it is.
    pub path: PathBuf,
    /// Its length when it was labelled.
    pub bytes: u64,
    probe: Probe,
}

impl Search {
    /// The machine's block devices, but for those that are parts of another, as of a RAID or a
    /// multipath device, which would show the same label.
    pub fn block_devices() -> Vec<PathBuf> {
        devices_in(Path::new("/sys/class/block"))
    }

    /// Reads the labels of devices and files, and of those directly in folders.
    pub fn of(places: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        let (mut search, mut seen) = (Self::default(), HashSet::new());
        for place in places {
            let place = place.as_ref();
            let paths = disks_in(place).unwrap_or_else(|error| {
                search.problems.push(error.to_string());
                Vec::new()
            });
            for path in paths {
                let look = || Ok::<_, OpenError>((Probe::of(&path)?, Content::of(&path)?));
                match look() {
                    Ok((probe, _)) if !seen.insert(probe.identity) => {}
                    Ok((probe, content)) => search.note(path, probe, content),
                    Err(error) => search.problems.push(error.to_string()),
                }
            }
        }
        search.stores.values_mut().for_each(|disks| disks.sort_by_key(|disk| disk.id));
        search
    }

    fn note(&mut self, path: PathBuf, probe: Probe, content: Content) {
        match content {
            Content::Stripelog(Ok(label)) => {
                let bytes = label.blocks.saturating_mul(BLOCK_BYTES as u64);
                let disk = FoundDisk { id: label.disk, tier: label.tier, path, bytes, probe };
                self.stores.entry(label.store).or_default().push(disk);
            }
            Content::Stripelog(Err(_)) => {
                self.problems.push(format!("{} holds {content}", path.display()));
            }
            _ => {}
        }
    }

    /// Lists the disks of the store `id` in `folder`, which is made if need be. If that has a
    /// `stripelog.toml`, only the disks that it lacks are added. No disk is written to.
    pub fn list_in(&self, folder: impl AsRef<Path>, id: StoreId) -> Result<()> {
        let path = paths::resolve(folder.as_ref())?;
        let Some(disks) = self.stores.get(&id) else {
            return unfit(format!(
                "no disk of the store {id} was found; name the places to look in"
            ));
        };
        if let Some([one, other]) = disks.windows(2).find(|pair| pair[0].id == pair[1].id) {
            let (id, one, other) = (one.id, one.path.display(), other.path.display());
            return unfit(format!(
                "{one} and {other} both claim to be disk {id}; name the disks, without the copies"
            ));
        }
        let listed = disks.iter().map(|disk| paths::listing(&path, &disk.path, &disk.probe));
        let listed = listed.collect::<Result<Vec<_>>>()?;
        let entries = disks.iter().zip(&listed);
        match Folder::read(&path) {
            Ok(folder) if folder.id.is_some_and(|own| own != id) => {
                unfit(format!("{} holds another store; choose another folder", path.display()))
            }
            Ok(folder) => folder.complete(entries),
            Err(Error::Folder(FolderError::NoStore(_))) => {
                let fates = disks.iter().map(|disk| (disk.path.as_path(), &disk.probe));
                // Only a testing store can have got such disks.
                let is_testing = fitness::check_fates(fates, false).is_err();
                let entries = entries.map(|(disk, name)| (disk.tier, &**name, Some(disk.id)));
                let text = settings::render(&path, id, is_testing, &entries.collect::<Vec<_>>());
                fs::create_dir_all(&path).map_err(FolderError::io("make", &path))?;
                paths::sync_parent(&path)?;
                lists::save(&path.join(SETTINGS_FILE), &text)
            }
            Err(error) => Err(error),
        }
    }
}

impl Folder {
    /// Adds the disks that are not listed, in place of the paths where they were looked for.
    fn complete<'a>(&self, found: impl Iterator<Item = (&'a FoundDisk, &'a String)>) -> Result<()> {
        let places = self.locate_by_labels();
        // A copy of a disk that is listed would keep the store from opening.
        let is_listed = |id| places.iter().any(|it| it.id == id && it.state != DiskState::Missing);
        let unlisted: Vec<_> = found.filter(|(disk, _)| !is_listed(disk.id)).collect();
        if unlisted.is_empty() {
            return Ok(());
        }
        lists::edit(&self.path, |lists| {
            for place in &places {
                match &place.path {
                    Some(path) if unlisted.iter().any(|it| it.0.id == place.id) => {
                        lists.remove(path)
                    }
                    Some(path) => lists.number(path, place.id),
                    None => {}
                }
            }
            unlisted.iter().for_each(|(disk, name)| lists.add(disk.tier, name, Some(disk.id)));
        })
    }
}

fn disks_in(place: &Path) -> Result<Vec<PathBuf>> {
    let place = paths::resolve_parent(place)?;
    if !place.is_dir() {
        return Ok(vec![place]);
    }
    let entries = fs::read_dir(&place).map_err(FolderError::io("list", &place))?;
    let is_disk = |path: &PathBuf| {
        path.metadata().is_ok_and(|it| it.is_file() || it.file_type().is_block_device())
    };
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(is_disk).collect();
    paths.sort();
    Ok(paths)
}

fn devices_in(sysfs: &Path) -> Vec<PathBuf> {
    let is_candidate = |device: &Path| {
        let has_medium = fs::read_to_string(device.join("size")).is_ok_and(|it| it.trim() != "0");
        let is_hidden = fs::read_to_string(device.join("hidden")).is_ok_and(|it| it.trim() == "1");
        let is_held = fs::read_dir(device.join("holders")).is_ok_and(|mut it| it.next().is_some());
        has_medium && !is_hidden && !is_held
    };
    let devices = fs::read_dir(sysfs).into_iter().flatten().flatten();
    let names = devices.filter(|device| is_candidate(&device.path())).map(|it| it.file_name());
    // sysfs spells a slash in a device's name as "!".
    let nodes = names.map(|name| Path::new("/dev").join(name.to_string_lossy().replace('!', "/")));
    let mut nodes: Vec<_> = nodes.collect();
    nodes.sort();
    nodes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_bays_and_parts_of_other_devices_are_left_out() {
        let sysfs = tempfile::tempdir().unwrap();
        for (file, content) in [
            ("sda/size", "8\n"),
            ("sdb/size", "0\n"),
            ("sdc/size", "8\n"),
            ("sdc/holders/dm-0", ""),
            ("nvme0c0n1/size", "8\n"),
            ("nvme0c0n1/hidden", "1\n"),
            ("cciss!c0d0/size", "8\n"),
        ] {
            let path = sysfs.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        assert_eq!(devices_in(sysfs.path()), ["/dev/cciss/c0d0", "/dev/sda"].map(PathBuf::from));
    }
}
