//! Holds on bands and zones, which end when they are dropped.

use std::rc::Rc;

use stripelog_disk::DiskId;

use super::Space;
use crate::format::{BandId, BandRecord, Zone};

/// Keeps a band from being freed before anything in the catalog refers to it.
pub(crate) struct Pin {
    space: Space,
    band: BandId,
}

impl Pin {
    pub(super) fn new(space: &Space, band: BandId) -> Self {
        space.table().pin(band);
        Self { space: space.clone(), band }
    }

    pub fn band(&self) -> BandId {
        self.band
    }
}

impl Clone for Pin {
    fn clone(&self) -> Self {
        Self::new(&self.space, self.band)
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.space.table().unpin(self.band);
    }
}

/// Keeps a band in its zones, and other repairs away from it.
pub(crate) struct Repairing {
    space: Space,
    pub record: Rc<BandRecord>,
    /// No write is under way to the rows before this.
    pub settled_rows: u32,
}

impl Repairing {
    /// `None` if the band holds nothing, or is being repaired already.
    pub fn begin(space: &Space, band: BandId) -> Option<Self> {
        let (record, settled_rows) = space.table().begin_repair(band)?;
        Some(Self { space: space.clone(), record, settled_rows })
    }

    /// Makes `target`, which durably holds the shard, its zone. The band is closed, and was not
    /// pinned when the repair began, so no WAL record names the old zone past the next checkpoint.
    pub fn relocate(&self, shard: usize, mut target: SpareZone) {
        target.is_used = true;
        self.space.table().relocate(self.record.id(), shard, target.zone);
    }
}

impl Drop for Repairing {
    fn drop(&mut self) {
        self.space.table().end_repair(self.record.id());
    }
}

/// A zone that is not free and is not part of a band yet.
pub(crate) struct SpareZone {
    space: Space,
    pub zone: Zone,
    is_used: bool,
}

impl SpareZone {
    /// `disk` has a free zone.
    pub fn take(space: &Space, disk: DiskId) -> Self {
        Self {
            zone: space.table().zones_mut().take_lowest(disk),
            space: space.clone(),
            is_used: false,
        }
    }
}

impl Drop for SpareZone {
    fn drop(&mut self) {
        if !self.is_used {
            self.space.table().zones_mut().free(&[self.zone]);
        }
    }
}
