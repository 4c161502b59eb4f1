//! Which zones of each HDD are free.

use std::{cmp::Reverse, collections::BTreeMap};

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

pub(crate) struct Zones {
    disks: BTreeMap<DiskId, DiskZones>,
    revision: u64,
}

impl Zones {
    pub(super) fn new(disks: impl Iterator<Item = DiskRecord>) -> Self {
        let mut zones = Self { disks: BTreeMap::new(), revision: 0 };
        disks.for_each(|disk| zones.add_disk(disk));
        zones
    }

    pub(super) fn add_disk(&mut self, disk: DiskRecord) {
        let zones = DiskZones { taken: BTreeMap::new(), count: disk.zones, free: disk.zones };
        self.disks.insert(disk.id(), zones);
    }

    pub(super) fn drop_disk(&mut self, disk: DiskId) {
        assert_eq!(self.taken_on(disk), 0, "a disk in use was about to be dropped");
        self.disks.remove(&disk);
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

    pub(super) fn give_back(&mut self, zone: Zone) {
        let zones = self.disks.get_mut(&DiskId(zone.disk)).expect("it was taken from there");
        assert!(zones.is_taken(zone.index), "a zone was freed twice");
        zones.flip(zone.index);
        self.revision += 1;
        zones.free += 1;
    }
}
