//! Which zones of each HDD are free, or are about to be.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use stripelog_disk::DiskId;

use crate::format::{DiskRecord, Malformed, Zone};

struct DiskZones {
    /// A bit for each taken zone, 64 to a word. Sparse, so that a count from a root costs nothing.
    taken: BTreeMap<u32, u64>,
    count: u32,
    free: u32,
}

impl DiskZones {
    fn is_taken(&self, index: u32) -> bool {
        self.taken.get(&(index / 64)).is_some_and(|word| word >> (index % 64) & 1 == 1)
    }

    fn flip(&mut self, index: u32) {
        *self.taken.entry(index / 64).or_default() ^= 1 << (index % 64);
    }

    fn lowest_free(&self) -> u32 {
        let words = (0..).zip(&self.taken);
        let full = words.take_while(|&(nth, (&at, &word))| nth == at && word == u64::MAX).count();
        64 * full as u32 + self.taken.get(&(full as u32)).map_or(0, |word| word.trailing_ones())
    }
}

#[derive(Default)]
pub(crate) struct Zones {
    disks: BTreeMap<DiskId, DiskZones>,
    /// Zones that a shard has left, and how many of them a link of the chain says so of.
    vacated: Vec<Zone>,
    saved_vacated: usize,
    /// Free zones that still take space in their files.
    undiscarded: BTreeSet<Zone>,
    revision: u64,
}

impl Zones {
    pub(super) fn new(disks: impl Iterator<Item = DiskRecord>) -> Self {
        let mut zones = Self::default();
        disks.for_each(|disk| zones.add_disk(disk));
        zones
    }

    pub fn add_disk(&mut self, disk: DiskRecord) {
        let zones = DiskZones { taken: BTreeMap::new(), count: disk.zones, free: disk.zones };
        self.disks.insert(disk.id(), zones);
    }

    pub fn drop_disk(&mut self, disk: DiskId) {
        assert_eq!(self.taken_on(disk), 0, "a disk in use was about to be dropped");
        self.disks.remove(&disk);
        self.undiscarded.retain(|zone| zone.disk() != disk);
    }

    /// Differs after any zone is taken or freed.
    pub(super) fn revision(&self) -> u64 {
        self.revision
    }

    pub fn taken(&self) -> u64 {
        self.disks.keys().map(|&disk| u64::from(self.taken_on(disk))).sum()
    }

    pub fn taken_on(&self, disk: DiskId) -> u32 {
        self.disks.get(&disk).map_or(0, |zones| zones.count - zones.free)
    }

    pub fn free_on(&self, disk: DiskId) -> u32 {
        self.disks.get(&disk).map_or(0, |zones| zones.free)
    }

    /// Those of `disks` that have a free zone, emptiest first. Equals are shuffled by `band`, so that
    /// each disk shares bands with all the others, and they all take part in its rebuild.
    pub fn candidates(&self, disks: &[DiskId], band: u64) -> Vec<DiskId> {
        let mut disks = disks.to_vec();
        fastrand::Rng::with_seed(band).shuffle(&mut disks);
        disks.retain(|&disk| self.free_on(disk) > 0);
        disks.sort_by_key(|&disk| Reverse(self.free_on(disk)));
        disks
    }

    /// Takes a candidate's lowest free zone: the outer tracks are fastest, and files stay compact.
    pub(super) fn take_lowest(&mut self, disk: DiskId) -> Zone {
        let zone = Zone { disk: disk.0, index: self.disks[&disk].lowest_free() };
        self.take(zone).expect("just seen free");
        self.undiscarded.remove(&zone);
        zone
    }

    pub(super) fn take(&mut self, zone: Zone) -> Result<(), Malformed> {
        let zones = self.disks.get_mut(&DiskId(zone.disk)).ok_or(Malformed("zone"))?;
        if zone.index >= zones.count || zones.is_taken(zone.index) {
            return Err(Malformed("zone"));
        }
        zones.flip(zone.index);
        self.revision += 1;
        zones.free -= 1;
        Ok(())
    }

    pub(super) fn free(&mut self, zones: &[Zone]) {
        zones.iter().for_each(|&zone| self.give_back(zone));
        self.undiscarded.extend(zones);
    }

    pub(super) fn vacate(&mut self, zone: Zone) {
        self.vacated.push(zone);
    }

    pub(super) fn note_vacated_saved(&mut self) {
        self.saved_vacated = self.vacated.len();
    }

    /// Frees the zones that a durable root no longer names.
    pub(super) fn free_vacated(&mut self) {
        let saved = Vec::from_iter(self.vacated.drain(..std::mem::take(&mut self.saved_vacated)));
        self.free(&saved);
    }

    pub fn has_undiscarded(&self) -> bool {
        !self.undiscarded.is_empty()
    }

    /// Takes zones that should be discarded, so that nothing is written there until they are given back.
    pub fn take_undiscarded(&mut self, at_most: usize) -> Vec<Zone> {
        let zones =
            Vec::from_iter(std::iter::from_fn(|| self.undiscarded.pop_last()).take(at_most));
        zones.iter().for_each(|&zone| self.take(zone).expect("free"));
        zones
    }

    pub fn give_back(&mut self, zone: Zone) {
        let zones = self.disks.get_mut(&DiskId(zone.disk)).expect("it was taken from there");
        assert!(zones.is_taken(zone.index), "a zone was freed twice");
        zones.flip(zone.index);
        self.revision += 1;
        zones.free += 1;
    }
}
