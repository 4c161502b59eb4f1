//! Matches a store's disks with the paths in its folder, the missing ones too.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use stripelog_disk::{
    DiskId, Tier,
    real::{Content, Drive, Probe},
};

use super::Folder;
use crate::{DiskState, Status};

/// Where a disk is, or where it was looked for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DiskPlace {
    /// Its number in the store.
    pub id: DiskId,
    /// Its tier.
    pub tier: Tier,
    /// Whether it is in use.
    pub state: DiskState,
    /// For a missing disk, a listed path at which no other was found, if there is one.
    pub path: Option<PathBuf>,
    /// The drive, if the path is a device on exactly one.
    pub drive: Option<Drive>,
}

impl DiskPlace {
    fn new(id: DiskId, tier: Tier, state: DiskState, path: Option<PathBuf>) -> Self {
        Self { id, tier, state, drive: path.as_deref().and_then(drive_of), path }
    }
}

fn drive_of(path: &Path) -> Option<Drive> {
    let mut drives = Probe::of(path).ok().filter(|_| !path.is_file())?.drives;
    drives.pop_first().filter(|_| drives.is_empty())
}

impl Folder {
    /// The disks of `status`, in the same order, with their paths and drives.
    pub fn locate(&self, status: &Status) -> Vec<DiskPlace> {
        let places = status.disks.iter().map(|disk| {
            DiskPlace::new(disk.id, disk.tier, disk.state, disk.name.clone().map(PathBuf::from))
        });
        self.with_vacant_paths(places.collect())
    }

    /// As [`Folder::locate`], for a store that cannot be opened: it goes by the labels alone, and
    /// takes the store to have a disk for each path that is listed. It blocks.
    pub fn locate_by_labels(&self) -> Vec<DiskPlace> {
        let mut places = BTreeMap::new();
        for (number, tier, path) in self.last_seen() {
            if let Some(id) = number {
                let missing = || DiskPlace::new(id, tier, DiskState::Missing, None);
                places.entry(id).or_insert_with(missing);
            }
            if let Ok(Content::Stripelog(Ok(label))) = Content::of(path)
                && self.id.is_none_or(|store| store == label.store)
            {
                let place =
                    DiskPlace::new(label.disk, label.tier, DiskState::Ok, Some(path.into()));
                places.insert(label.disk, place);
            }
        }
        self.with_vacant_paths(places.into_values().collect())
    }

    /// The listed paths, each with the disk that was last seen there, if that is known.
    fn last_seen(&self) -> impl Iterator<Item = (Option<DiskId>, Tier, &PathBuf)> {
        (0..).map(DiskId).zip(&self.disks).map(|(position, (tier, path))| {
            let by_order = self.numbers.is_empty().then_some(position);
            (self.numbers.get(path).copied().or(by_order), *tier, path)
        })
    }

    /// A missing disk gets the path that it was last seen at, or else one that is left over.
    fn with_vacant_paths(&self, mut places: Vec<DiskPlace>) -> Vec<DiskPlace> {
        let is_vacant = |path| places.iter().all(|place| place.path.as_ref() != Some(path));
        let mut vacant: Vec<_> = self.last_seen().filter(|it| is_vacant(it.2)).collect();
        type Rule = fn(&DiskPlace, Option<DiskId>, Tier) -> bool;
        let rules: [Rule; 3] = [
            |place, id, _| id == Some(place.id),
            |place, _, tier| tier == place.tier,
            |_, _, _| true,
        ];
        for fits in rules {
            for place in places.iter_mut().filter(|place| place.path.is_none()) {
                let index = vacant.iter().position(|&(id, tier, _)| fits(place, id, tier));
                place.path = index.map(|index| vacant.remove(index).2.clone());
            }
        }
        places
    }
}
