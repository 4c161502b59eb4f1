//! Decides who may take free zones, so that what has been admitted can always be flushed.

use std::rc::Rc;

use stripelog_disk::DiskId;

use super::{
    Need,
    file_system::{self, FileSystem},
    room::{CLEANING_BANDS, future_bands, reserved_bands, sum_up_to, zone_bytes},
    zones::Zones,
};
use crate::{mark::Mark, members::Members};

/// Space is short when less than one part in so many is free beyond the reserve.
const SHORT_PART: u64 = 50;

/// A count of room that holds until zones are taken or freed.
#[derive(Clone, Copy)]
struct KnownRoom {
    revision: u64,
    reserved: u64,
    enough: u64,
    bytes: u64,
}

#[derive(Default)]
pub(super) struct Knowledge {
    room: Option<KnownRoom>,
    file_system: FileSystem,
    /// What the buffer and the admitted commits need. Unknown during recovery.
    owed: Option<Need>,
}

impl Knowledge {
    pub fn forget_room(&mut self) {
        self.room = None;
    }
}

pub(crate) struct Reserve<'a> {
    pub(super) members: &'a Rc<Members>,
    pub(super) zones: &'a Zones,
    pub(super) known: &'a mut Knowledge,
}

impl Reserve<'_> {
    pub fn owe(&mut self, need: Need) {
        self.known.owed = Some(need);
        self.known.file_system.age(self.members.context.host.now());
    }

    fn owed_and(&self, data_bytes: u64) -> Option<Need> {
        self.known.owed.map(|owed| Need { data_bytes: owed.data_bytes + data_bytes, ..owed })
    }

    /// The data in a full band.
    pub fn band_bytes(&self) -> u64 {
        let geometry = &self.members.geometry;
        geometry.data_code.data() as u64 * zone_bytes(geometry)
    }

    fn bands(
        &self,
        taken_from: Option<DiskId>,
        losses: usize,
        reserved: u64,
    ) -> impl Iterator<Item = u64> + use<> {
        let free =
            |disk| self.zones.free_on(disk).saturating_sub((Some(disk) == taken_from).into());
        let free = self.members.placeable().into_iter().map(free).collect();
        future_bands(self.members.geometry, free, losses, reserved)
    }

    /// As many as writes can survive, unless that leaves too few disks for any band, as it may while
    /// some are leaving.
    fn losses(&self) -> usize {
        let least = self.members.geometry.data_code.parity() + 1;
        self.members.spare_hdds().min(self.members.placeable().len().saturating_sub(least))
    }

    /// Whether `need` would fit on distinct disks after as many losses as writes can survive.
    pub fn zones_fit(&mut self, need: Need) -> bool {
        let reserved = reserved_bands(&self.members.geometry, need.metadata_bytes);
        let (wanted, revision) = (need.data_bytes.max(1), self.zones.revision());
        let room = self.known.room.filter(|room| {
            (room.revision, room.reserved) == (revision, reserved)
                && (wanted <= room.enough || room.bytes < room.enough)
        });
        let room = room.unwrap_or_else(|| {
            let enough = wanted.saturating_mul(2);
            let bytes = sum_up_to(self.bands(None, self.losses(), reserved), enough);
            KnownRoom { revision, reserved, enough, bytes }
        });
        self.known.room = Some(room);
        room.bytes >= wanted
    }

    pub fn fits(&mut self, need: Need) -> bool {
        self.zones_fit(need) && {
            let fits = self.known.file_system.fits(self.members, need);
            if !fits {
                self.members.context.mark(Mark::FileSystemFull);
            }
            fits
        }
    }

    /// Whether so many more bands could be opened.
    pub fn can_spare(&mut self, bands: u64) -> bool {
        self.owed_and(bands * self.band_bytes()).is_some_and(|need| self.zones_fit(need))
    }

    /// Whether little more than the reserve is free.
    pub fn is_short(&mut self) -> bool {
        let stored = self.zones.taken() / self.members.geometry.data_code.shards() as u64;
        !self.can_spare((stored / SHORT_PART).max(2))
    }

    /// Whether sparse files could grow by so much more data.
    pub fn can_grow(&mut self, data_bytes: u64) -> bool {
        let need = self.owed_and(data_bytes).unwrap_or_default();
        self.known.file_system.fits(self.members, need)
    }

    /// How much the cleaner may write before it frees anything, counted until it is `enough`.
    pub fn cleaning_room(&self, enough: u64) -> u64 {
        let Some(owed) = self.known.owed else { return 0 };
        let reserved = reserved_bands(&self.members.geometry, owed.metadata_bytes) - CLEANING_BANDS;
        // With nothing owed, a loss meanwhile only costs the cleaner its work.
        let losses = if owed.data_bytes == 0 { 0 } else { self.losses() };
        let bands = self.bands(None, losses, reserved);
        sum_up_to(bands, enough.saturating_add(owed.data_bytes)).saturating_sub(owed.data_bytes)
    }

    /// Whether a rebuild may take a zone of `disk`. One that `is_demanded` may also take what is kept
    /// for further losses.
    pub fn can_rebuild_onto(&self, disk: DiskId, is_demanded: bool) -> bool {
        let Some(owed) = self.known.owed.filter(|_| self.zones.free_on(disk) > 0) else {
            return false;
        };
        let geometry = &self.members.geometry;
        let reserved = reserved_bands(geometry, owed.metadata_bytes);
        let needed = reserved + owed.data_bytes.div_ceil(zone_bytes(geometry));
        let losses = if is_demanded { 0 } else { self.losses() };
        let count =
            |taken_from| self.bands(taken_from, losses, reserved).take(needed as usize).count();
        let hdd = self.members.seat(disk).and_then(|seat| seat.member());
        count(Some(disk)) == count(None)
            && hdd.is_some_and(|hdd| {
                file_system::has_room(&hdd, zone_bytes(geometry) + 2 * owed.data_bytes)
            })
    }
}
