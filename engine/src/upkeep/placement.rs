//! Chooses which disks a rebuild reads and writes for one band.
//!
//! Bands that are rebuilt at the same time share no disk, so that each disk streams.

use std::collections::{BTreeMap, BTreeSet};

use stripelog_disk::DiskId;

use crate::{
    band::Bands,
    format::{BandId, BandRecord},
};

/// Disks whose free zones differ by less than this are level.
const LEVEL_WITHIN_ZONES: u32 = 4;
const LEVELLED_AT_ONCE: usize = 64;

pub(super) enum Placement {
    /// The shards to read, and for each to write, its new disk.
    Ready {
        sources: Vec<usize>,
        targets: Vec<(usize, DiskId)>,
    },
    /// A disk that it needs is at work on another band.
    Busy,
    /// Every disk that works has one of its shards already.
    NoOtherDisk,
    NoRoom,
    Unreadable,
}

pub(super) struct Disks<'a> {
    bands: &'a Bands,
    placeable: Vec<DiskId>,
    /// Those that can spare a zone, emptiest first.
    roomy: Vec<DiskId>,
    busy: &'a BTreeSet<DiskId>,
}

impl<'a> Disks<'a> {
    pub fn new(bands: &'a Bands, busy: &'a BTreeSet<DiskId>, is_demanded: bool) -> Self {
        let (mut table, placeable) = (bands.space.table(), bands.members.staying());
        let mut roomy = table.zones().candidates(&placeable, table.moves());
        // A replacement is as empty as any, and a full store must still be able to fill it.
        let emptiest = roomy.first().map(|&disk| table.zones().free_on(disk));
        roomy.retain(|&disk| {
            let may_fill = is_demanded && Some(table.zones().free_on(disk)) == emptiest;
            table.reserve().can_rebuild_onto(disk, may_fill)
        });

        Self { bands, placeable, roomy, busy }
    }

    /// Places as many of the `wanted` shards as it can, the first before the rest. Shards that move only
    /// `to_level` the disks go only to much emptier ones.
    pub fn place(&self, band: &BandRecord, wanted: &[usize], to_level: bool) -> Placement {
        let disk_of = |shard: usize| band.zones[shard].disk();
        let mut sources = self.bands.by_promptness(band);
        sources.retain(|&shard| self.bands.members.locate(band.zones[shard]).is_some());
        if self.bands.members.parity_left(band) < 0 {
            return Placement::Unreadable;
        }
        sources.sort_by_key(|&shard| {
            let is_well = self.bands.members.seat(disk_of(shard)).is_some_and(|it| it.is_well());
            (!is_well, self.busy.contains(&disk_of(shard)), wanted.contains(&shard))
        });
        sources.truncate(Bands::witnesses(band));

        let can_take = |shard: usize, disk: DiskId| {
            let free = |disk| self.bands.space.table().zones().free_on(disk);
            (disk == disk_of(shard) || band.zones.iter().all(|zone| zone.disk() != disk))
                && (!to_level || free(disk) >= free(disk_of(shard)) + LEVEL_WITHIN_ZONES)
        };
        let is_possible = |disks: &[DiskId]| {
            wanted.iter().any(|&shard| disks.iter().any(|&disk| can_take(shard, disk)))
        };
        if !is_possible(&self.roomy) {
            return if is_possible(&self.placeable) {
                Placement::NoRoom
            } else {
                Placement::NoOtherDisk
            };
        }
        let mut targets = Vec::<(usize, DiskId)>::new();
        for &shard in wanted {
            let is_free =
                |disk: &DiskId| !self.busy.contains(disk) && targets.iter().all(|it| it.1 != *disk);
            let disks =
                self.roomy.iter().copied().filter(|disk| is_free(disk) && can_take(shard, *disk));
            targets
                .extend(disks.min_by_key(|&disk| disk == disk_of(shard)).map(|disk| (shard, disk)));
        }
        if targets.is_empty() || sources.iter().any(|&shard| self.busy.contains(&disk_of(shard))) {
            return Placement::Busy;
        }
        Placement::Ready { sources, targets }
    }
}

/// Shards that could move from full disks to much emptier ones, while space is short. A band needs
/// room on many disks, so the room of a few new ones is otherwise of no use.
pub(super) fn shards_to_level(bands: &Bands) -> BTreeMap<BandId, usize> {
    let (mut table, disks) = (bands.space.table(), bands.members.staying());
    let free = disks.iter().map(|&disk| (disk, table.zones().free_on(disk)));
    let (mut free, mut moves) = (BTreeMap::from_iter(free), BTreeMap::new());
    let spread =
        free.values().max().zip(free.values().min()).map_or(0, |(most, least)| most - least);
    if spread < LEVEL_WITHIN_ZONES || !table.reserve().is_short() {
        return moves;
    }
    for band in table.live_from(0).filter(|band| !band.kind().is_metadata()) {
        let is_inside = |disk: &DiskId| band.zones.iter().position(|zone| zone.disk() == *disk);
        let from =
            free.iter().filter_map(|(disk, &zones)| Some((zones, *disk, is_inside(disk)?))).min();
        let to = free
            .iter()
            .filter(|(disk, _)| is_inside(disk).is_none())
            .map(|(&disk, &zones)| (zones, disk))
            .max();
        if let (Some((least, from, shard)), Some((most, to))) = (from, to)
            && most >= least + LEVEL_WITHIN_ZONES
        {
            free.extend([(from, least + 1), (to, most - 1)]);
            moves.insert(band.id(), shard);
        }
        if moves.len() == LEVELLED_AT_ONCE {
            break;
        }
    }
    moves
}
