//! Which zones of each HDD are free.

use std::{cmp::Reverse, collections::BTreeMap};

use stripelog_disk::DiskId;

use crate::format::{DiskRecord, Malformed, Zone};

struct DiskZones {
    taken: Vec<bool>,
    free: u32,
}

pub(super) struct Zones(BTreeMap<DiskId, DiskZones>);

impl Zones {
    pub fn new<'a>(disks: impl Iterator<Item = &'a DiskRecord>) -> Self {
        let all_free = |zones| DiskZones { taken: vec![false; zones as usize], free: zones };
        Self(disks.map(|disk| (disk.id(), all_free(disk.zones))).collect())
    }

    /// How many are taken, and how many free.
    pub fn count(&self) -> (usize, usize) {
        let free = self.0.values().map(|zones| zones.free as usize).sum();
        (self.0.values().map(|zones| zones.taken.len()).sum::<usize>() - free, free)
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
        let index = self.0[&disk].taken.iter().position(|taken| !taken).expect("a candidate");
        let zone = Zone { disk: disk.0, index: index as u32 };
        self.take(zone).expect("just seen free");
        zone
    }

    pub fn take(&mut self, zone: Zone) -> Result<(), Malformed> {
        let zones = self.0.get_mut(&DiskId(zone.disk)).ok_or(Malformed("zone"))?;
        let taken = zones.taken.get_mut(zone.index as usize).filter(|taken| !**taken);
        *taken.ok_or(Malformed("zone"))? = true;
        zones.free -= 1;
        Ok(())
    }

    pub fn give_back(&mut self, zone: Zone) {
        let zones = self.0.get_mut(&DiskId(zone.disk)).expect("it was taken from there");
        assert!(std::mem::take(&mut zones.taken[zone.index as usize]), "a zone was freed twice");
        zones.free += 1;
    }
}
