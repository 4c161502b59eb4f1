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

pub(super) struct Zones(BTreeMap<DiskId, DiskZones>);

impl Zones {
    pub fn new<'a>(disks: impl Iterator<Item = &'a DiskRecord>) -> Self {
        let all_free = |count| DiskZones { taken: BTreeMap::new(), count, free: count };
        Self(disks.map(|disk| (disk.id(), all_free(disk.zones))).collect())
    }

    /// How many are taken, and how many free.
    pub fn count(&self) -> (usize, usize) {
        let free = self.0.values().map(|zones| zones.free as usize).sum();
        (self.0.values().map(|zones| zones.count as usize).sum::<usize>() - free, free)
    }

    pub fn free_on(&self, disk: DiskId) -> u32 {
        self.0.get(&disk).map_or(0, |zones| zones.free)
    }

    /// Those of `disks` that have a free zone, emptiest first. Equals take turns by `rotation`.
    pub fn candidates(&self, disks: &[DiskId], rotation: u64) -> Vec<DiskId> {
        let mut disks = disks.to_vec();
        let turn = (rotation % disks.len().max(1) as u64) as usize;
        disks.rotate_left(turn);
        disks.retain(|&disk| self.free_on(disk) > 0);
        disks.sort_by_key(|&disk| Reverse(self.free_on(disk)));
        disks
    }

    /// Takes a candidate's lowest free zone: the outer tracks are fastest, and files stay compact.
    pub fn take_lowest(&mut self, disk: DiskId) -> Zone {
        let zone = Zone { disk: disk.0, index: self.0[&disk].lowest_free() };
        self.take(zone).expect("just seen free");
        zone
    }

    pub fn take(&mut self, zone: Zone) -> Result<(), Malformed> {
        let zones = self.0.get_mut(&DiskId(zone.disk)).ok_or(Malformed("zone"))?;
        if zone.index >= zones.count || zones.is_taken(zone.index) {
            return Err(Malformed("zone"));
        }
        zones.flip(zone.index);
        zones.free -= 1;
        Ok(())
    }

    pub fn give_back(&mut self, zone: Zone) {
        let zones = self.0.get_mut(&DiskId(zone.disk)).expect("it was taken from there");
        assert!(zones.is_taken(zone.index), "a zone was freed twice");
        zones.flip(zone.index);
        zones.free += 1;
    }
}
