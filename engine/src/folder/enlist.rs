//! Keeps a folder in step with a change of disks: checks and lists a new disk before the engine
//! labels it, and unlists an old one after it has left.

use std::{
    fs::File,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use bytesize::ByteSize;
use stripelog_disk::{
    DiskId, Tier,
    real::{Content, DiskFile, Probe},
};
use stripelog_ec::block::BLOCK_BYTES;

use super::{Folder, fitness, lists, paths, unfit};
use crate::{
    DiskState, Layout, Result, Status, format::root_slot_start, members::starts_first_slot,
};

/// A device or file that is to join a store, in [`Folder::enlist`].
#[derive(Clone, Debug)]
#[must_use = "nothing is checked until it is enlisted"]
pub struct NewDisk {
    tier: Tier,
    path: PathBuf,
    replaces: Option<DiskId>,
    wipe: bool,
    testing: bool,
}

impl NewDisk {
    /// The device or file at `path`, which must exist.
    pub fn new(tier: Tier, path: impl Into<PathBuf>) -> Self {
        Self { tier, path: path.into(), replaces: None, wipe: false, testing: false }
    }

    /// Names the disk that it takes over from, with which it may share a drive.
    pub fn replaces(self, old: impl Into<Option<DiskId>>) -> Self {
        Self { replaces: old.into(), ..self }
    }

    /// Takes it even if it holds other data, **and destroys that**.
    pub fn wipe(self, wipe: bool) -> Self {
        Self { wipe, ..self }
    }

    /// Takes it even if it shares a drive or lives in memory, as a testing store always does.
    pub fn testing(self, testing: bool) -> Self {
        Self { testing, ..self }
    }
}

/// A disk that is checked, listed and unlocked, and is not part of the store yet.
#[derive(Debug)]
#[non_exhaustive]
pub struct Enlisted {
    /// Its name in a [`DiskChange`](crate::DiskChange).
    pub name: String,
    /// What the user should know, each in a sentence.
    pub notes: Vec<String>,
    settings: lists::Snapshot,
}

impl Enlisted {
    /// Puts `stripelog.toml` back as it was, after the store has refused the disk.
    pub fn withdraw(self) -> Result<()> {
        self.settings.restore()
    }
}

impl Folder {
    /// Makes the checks of [`Init`](super::Init) on a disk for the store that has `status`, lists it
    /// in `stripelog.toml`, and readies it for [`Store::change_disks`](crate::Store::change_disks).
    /// If a check fails, nothing has changed. It blocks.
    pub fn enlist(&self, new: &NewDisk, status: &Status) -> Result<Enlisted> {
        let path = paths::resolve_parent(&new.path)?;
        let name = path.display();
        if !path.exists() {
            return unfit(format!(
                "{name} does not exist; check the name of the device (lsblk), or make a file of \
                 the size wanted (truncate -s SIZE)"
            ));
        }
        if let Some(id) = self.disk_at(&path, status) {
            return unfit(format!("{name} is disk {id} of this store already; name another disk"));
        }
        fitness::check_name(&paths::resolve(&self.path)?, &path)?;
        let (probe, file) = (Probe::of(&path)?, DiskFile::open(&path)?);
        // The store would refuse it too, but only after it has been wiped.
        check_welcome(&file, new, status)?;
        let content = Content::of(&path)?;
        // A disk that has left, or one whose joining was cut short, holds nothing of value. But a
        // provisional store may not know of its latest disks.
        let is_spent = number_on(content, status)
            .or_else(|| number_in_root(&path, content, status))
            .is_some_and(|id| id < status.next_disk && !has_disk(status, id))
            && !status.is_provisional;
        let mut notes = Vec::new();
        if !is_spent {
            notes.extend(fitness::check_content(&path, content, new.wipe)?);
        }
        notes.extend(self.check_fates(new, &path, &probe, status)?);

        let listed_as = paths::listing(&paths::resolve(&self.path)?, &path, &probe)?;
        let settings = lists::Snapshot::of(&self.path)?;
        let list_and_prepare = || {
            // Numbered first, since a longer list would hide which path was whose.
            self.relist(status)?;
            let listed = Self::read(&self.path)?.listing_of(&probe).map(Path::to_owned);
            if listed.is_none() {
                lists::edit(&self.path, |lists| lists.add(new.tier, &listed_as, None))?;
            }
            prepare(&file, new.tier, content)?;
            Ok(listed.unwrap_or_else(|| self.path.join(&listed_as)).display().to_string())
        };
        match list_and_prepare() {
            Ok(name) => Ok(Enlisted { name, notes, settings }),
            Err(error) => settings.restore().and(Err(error)),
        }
    }

    /// Notes in `stripelog.toml` which disk is where, and unlists those that have left the store
    /// that has `status`. It blocks.
    pub fn relist(&self, status: &Status) -> Result<()> {
        let folder = Self::read(&self.path)?;
        let places = folder.locate(status);
        lists::edit(&self.path, |lists| {
            for (_, path) in &folder.disks {
                let place = places.iter().find(|place| place.path.as_ref() == Some(path));
                match (place, folder.numbers.get(path)) {
                    (Some(place), _) => lists.number(path, place.id),
                    // A provisional store may not know of its latest disks.
                    (None, Some(&id)) if !has_disk(status, id) && !status.is_provisional => {
                        lists.remove(path);
                    }
                    (None, _) => {}
                }
            }
        })
    }

    /// The disk that the store is using at `path`, by whatever name.
    pub fn disk_at(&self, path: &Path, status: &Status) -> Option<DiskId> {
        let identity = Probe::of(path).ok()?.identity;
        present(status).find(|(_, _, probe)| probe.identity == identity).map(|(id, ..)| id)
    }

    /// The disk that a user means by `path`: the one in use there, the one whose label is there,
    /// even if it has left, or else the missing one that was looked for there. It blocks.
    pub fn disk_meant_by(&self, path: &Path, status: &Status) -> Option<DiskId> {
        let looked_for = || {
            let wanted = paths::resolve(path).ok()?;
            let is_it = |listed: &Path| paths::resolve(listed).is_ok_and(|it| it == wanted);
            let places = self.locate(status);
            Some(places.iter().find(|place| place.path.as_deref().is_some_and(is_it))?.id)
        };
        self.disk_at(path, status)
            .or_else(|| number_on(Content::of(path).ok()?, status))
            .or_else(looked_for)
    }

    /// The listed path that leads to a disk.
    fn listing_of(&self, disk: &Probe) -> Option<&Path> {
        let mut paths = self.disks.iter().map(|(_, path)| path.as_path());
        paths.find(|path| Probe::of(path).is_ok_and(|it| it.identity == disk.identity))
    }

    fn check_fates(
        &self,
        new: &NewDisk,
        path: &Path,
        probe: &Probe,
        status: &Status,
    ) -> Result<Vec<String>> {
        // What the other disks share among themselves was allowed when they joined.
        let sharers: Vec<_> = present(status)
            .filter(|(id, _, other)| {
                Some(*id) != new.replaces && probe.shared_drive(other).is_some()
            })
            .collect();
        let sharers = sharers.iter().map(|(_, path, probe)| (*path, probe));
        let notes = fitness::check_fates(
            [(path, probe)].into_iter().chain(sharers),
            new.testing || self.is_testing,
        )?;
        Ok(if self.is_testing { Vec::new() } else { notes })
    }
}

fn has_disk(status: &Status, id: DiskId) -> bool {
    status.disks.iter().any(|disk| disk.id == id)
}

/// The number on a label of this store.
fn number_on(content: Content, status: &Status) -> Option<DiskId> {
    let Content::Stripelog(Ok(label)) = content else { return None };
    (label.store == status.id).then_some(label.disk)
}

/// The number in a root of this store on an HDD without a label, which is written last.
fn number_in_root(path: &Path, content: Content, status: &Status) -> Option<DiskId> {
    let (file, mut block) = (File::open(path).ok()?, [0; BLOCK_BYTES]);
    file.read_exact_at(&mut block, root_slot_start(0) * BLOCK_BYTES as u64).ok()?;
    let is_it = |&id: &DiskId| starts_first_slot(&block, status.id, id);
    (0..status.next_disk.0).map(DiskId).rfind(is_it).filter(|_| content == Content::Unknown)
}

fn present(status: &Status) -> impl Iterator<Item = (DiskId, &Path, Probe)> {
    status.disks.iter().filter_map(|disk| {
        let path = Path::new(disk.name.as_ref()?);
        // The path of a disk that has failed may lead to its replacement by now.
        let has_gone = disk.state == DiskState::Failed
            && Content::of(path).is_ok_and(|it| number_on(it, status) != Some(disk.id));
        Some((disk.id, path, Probe::of(path).ok().filter(|_| !has_gone)?))
    })
}

fn prepare(file: &DiskFile, tier: Tier, content: Content) -> Result<()> {
    fitness::make_private(file)?;
    fitness::wipe(file, content)?;
    if tier == Tier::Ssd {
        fitness::write_ring(file, tier, &Layout::for_disks(&[(tier, file.bytes())]))?;
    }
    Ok(())
}

fn check_welcome(file: &DiskFile, new: &NewDisk, status: &Status) -> Result<()> {
    let (tier, old) = (new.tier, status.disks.iter().find(|disk| Some(disk.id) == new.replaces));
    let least = if tier == Tier::Ssd { status.least_ssd_bytes } else { status.least_hdd_bytes };
    let least = old.map_or(least, |old| old.least_replacement_bytes);
    if status.needs_salvage {
        unfit(
            "too many HDDs are gone to change disks; reconnect them, or salvage the store first"
                .to_owned(),
        )
    } else if file.bytes() < least {
        let (name, size, least) = (file.path().display(), ByteSize(file.bytes()), ByteSize(least));
        unfit(format!("{name}, of {size}, is too small for this {tier}; it needs {least}"))
    } else {
        Ok(())
    }
}
