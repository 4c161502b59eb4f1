//! Maps bands to zones, and counts what refers to each.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use stripelog_disk::{DiskId, Tier};
use stripelog_ec::block::{BLOCK_BYTES, PAYLOAD_BYTES};
use strum::EnumCount;

use super::{Kind, Need, NoSpace, room, zones::Zones};
use crate::{
    format::{BandId, BandRecord, Epoch, Extent, Malformed, Root, Zone},
    mark::Mark,
    members::Members,
};

/// What one band takes in memory, roughly.
const BAND_MEMORY_BYTES: usize = 256;

struct Band {
    record: Rc<BandRecord>,
    pins: u32,
    /// Whether a root or the WAL may name it. If not, freeing it needs no checkpoint.
    known: bool,
    /// The root describes the bands of the chain; the chain describes the others.
    of_chain: bool,
}

impl Band {
    fn is_unused(&self) -> bool {
        self.record.live_bytes == 0 && self.pins == 0
    }
}

/// A result of [`room::data_room`] that holds until zones are taken or freed.
#[derive(Clone, Copy)]
struct KnownRoom {
    reserved: u64,
    enough: u64,
    bytes: u64,
}

/// The HDDs' space, parity included.
pub(crate) struct Usage {
    pub used_bytes: u64,
    pub chain_bytes: u64,
    pub free_bytes: u64,
}

pub(crate) struct Table {
    members: Rc<Members>,
    zones: Zones,
    bands: BTreeMap<BandId, Band>,
    open: [Option<BandId>; Kind::COUNT],
    next_band: u64,
    epoch: Epoch,
    /// Bands that the next link of the chain must describe.
    changed: BTreeSet<BandId>,
    unused: BTreeSet<BandId>,
    /// Free zones that still take space in their files.
    undiscarded: BTreeSet<Zone>,
    room: Option<KnownRoom>,
}

impl Table {
    /// A table that knows just the bands of the chain.
    pub fn new(members: Rc<Members>, root: &Root) -> Result<Self, Malformed> {
        for seat in members.seats() {
            let zone_blocks = u64::from(seat.record.zones) * u64::from(root.zone_rows);
            let end = seat.record.ring().end + zone_blocks;
            if seat.member.as_ref().is_some_and(|member| member.label.blocks < end) {
                return Err(Malformed("disk length"));
            }
        }
        let mut table = Self {
            zones: Zones::new(members.seats().map(|seat| &seat.record)),
            members,
            bands: BTreeMap::new(),
            open: [None; Kind::COUNT],
            next_band: root.next_band,
            epoch: Epoch(root.epoch),
            changed: BTreeSet::new(),
            unused: BTreeSet::new(),
            undiscarded: BTreeSet::new(),
            room: None,
        };
        for record in &root.chain_bands {
            table.insert(record.clone(), true)?;
        }
        Ok(table)
    }

    /// Adds the bands that the chain describes.
    pub fn load(
        &mut self,
        root: &Root,
        records: impl Iterator<Item = BandRecord>,
    ) -> Result<(), Malformed> {
        for record in records {
            self.insert(record, false)?;
        }
        for (open, &id) in self.open.iter_mut().zip(&root.open_bands) {
            *open = Some(BandId(id)).filter(|id| self.bands.contains_key(id));
        }
        Ok(())
    }

    fn insert(&mut self, record: BandRecord, of_chain: bool) -> Result<(), Malformed> {
        if !record.is_sound(self.members.geometry.zone_rows)
            || self.bands.contains_key(&record.id())
        {
            return Err(Malformed("band"));
        }
        record.zones.iter().try_for_each(|&zone| self.zones.take(zone))?;
        self.next_band = self.next_band.max(record.id + 1);
        self.room = None;
        let band = Band { record: Rc::new(record), pins: 0, known: true, of_chain };
        self.bands.insert(band.record.id(), band);
        Ok(())
    }

    /// Takes in what a bypass record says of a band.
    pub(super) fn merge(&mut self, claimed: BandRecord) -> Result<(), Malformed> {
        let Some(band) = self.bands.get_mut(&claimed.id()) else {
            return self.insert(BandRecord { live_bytes: 0, ..claimed }, false);
        };
        if claimed.zones != band.record.zones || !claimed.is_sound(self.members.geometry.zone_rows)
        {
            return Err(Malformed("band"));
        }
        let record = Rc::make_mut(&mut band.record);
        record.rows = record.rows.max(claimed.rows);

        self.changed.insert(record.id());
        Ok(())
    }

    pub fn get(&self, band: BandId) -> Option<Rc<BandRecord>> {
        self.bands.get(&band).map(|band| band.record.clone())
    }

    pub fn records(&self) -> impl Iterator<Item = &BandRecord> {
        self.bands.values().map(|band| &*band.record)
    }

    pub fn usage(&self) -> Usage {
        let zone_rows = u64::from(self.members.geometry.zone_rows);
        let bytes = |zones: usize, rows: u64| zones as u64 * rows * BLOCK_BYTES as u64;
        // The rest of a closed band is of no use to anyone, so only that of an open one is free.
        let unfilled = |band: &Band| {
            let is_open = self.open.contains(&Some(band.record.id()));
            let rows = if is_open { zone_rows - u64::from(band.record.rows) } else { 0 };
            bytes(band.record.zones.len(), rows)
        };
        let all_unfilled = self.bands.values().map(unfilled).sum::<u64>();
        let chain = self.bands.values().filter(|band| band.of_chain);
        let (taken, free) = self.zones.count();
        Usage {
            used_bytes: bytes(taken, zone_rows) - all_unfilled,
            chain_bytes: chain
                .map(|band| bytes(band.record.zones.len(), zone_rows) - unfilled(band))
                .sum(),
            free_bytes: bytes(free, zone_rows) + all_unfilled,
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.bands.len() * BAND_MEMORY_BYTES
    }

    /// Rows handed out from now on are written in `epoch`, and on its disks. Says whether the chain
    /// has less parity than it could, and must be written anew before anything depends on it.
    pub fn begin_epoch(&mut self, epoch: Epoch) -> bool {
        self.epoch = epoch;
        self.room = None;
        let active = self.active_hdds();
        let is_whole =
            |band: &Band| band.record.zones.iter().all(|zone| active.contains(&DiskId(zone.disk)));
        let best = Kind::Chain.code(self.members.geometry.data_code, active.len());
        let is_fit = |band: &Band| {
            let is_narrow = best.is_some_and(|code| (band.record.parity as usize) < code.parity());
            is_whole(band) && !(band.of_chain && is_narrow)
        };
        for kind in 0..Kind::COUNT {
            if let Some(band) = self.open[kind].take_if(|band| !is_fit(&self.bands[band])) {
                self.settle(band);
            } else if self.open[kind].is_some() {
                self.members.context.mark(Mark::BandResumed);
            }
        }
        self.bands.values().any(|band| band.of_chain && band.record.live_bytes > 0 && !is_fit(band))
    }

    fn active_hdds(&self) -> Vec<DiskId> {
        self.members.active(Tier::Hdd).iter().map(|hdd| hdd.label.disk).collect()
    }

    fn open_band(&mut self, kind: Kind) -> Result<BandId, NoSpace> {
        let active = self.active_hdds();
        let mut disks = self.zones.candidates(&active, self.next_band);
        let data_code = self.members.geometry.data_code;
        let code = kind.code(data_code, disks.len()).ok_or(NoSpace)?;
        if !kind.is_metadata() && code != data_code {
            self.members.context.mark(Mark::BandNarrowed);
        }
        disks.truncate(code.shards());
        // Parity is not read while all is well, so every disk takes its turn at it.
        disks.sort();
        disks.rotate_left((self.next_band % code.shards() as u64) as usize);
        let record = BandRecord {
            id: self.next_band,
            parity: code.parity() as u32,
            zones: disks.into_iter().map(|disk| self.zones.take_lowest(disk)).collect(),
            ..BandRecord::default()
        };
        record.zones.iter().for_each(|zone| _ = self.undiscarded.remove(zone));
        let id = record.id();
        let of_chain = kind == Kind::Chain;
        self.bands.insert(id, Band { record: Rc::new(record), pins: 0, known: false, of_chain });
        self.next_band += 1;
        self.room = None;
        if let Some(full) = self.open[kind as usize].replace(id) {
            self.settle(full);
        }
        Ok(id)
    }

    /// Hands out the next run of equally tall stripes for up to `bytes`.
    pub(super) fn next_run(
        &mut self,
        kind: Kind,
        bytes: u64,
        stripe_rows: u32,
    ) -> Result<Extent, NoSpace> {
        let zone_rows = self.members.geometry.zone_rows;
        let id = match self.open[kind as usize] {
            Some(id) if self.bands[&id].record.rows < zone_rows => id,
            _ => self.open_band(kind)?,
        };
        let record = Rc::make_mut(&mut self.bands.get_mut(&id).expect("open").record);
        let row_bytes = ((record.zones.len() - record.parity as usize) * PAYLOAD_BYTES) as u64;
        let rows = bytes.div_ceil(row_bytes).min((zone_rows - record.rows).into()) as u32;
        let stripe_rows = stripe_rows.min(rows);
        let rows = rows - rows % stripe_rows;
        let len = bytes.min(u64::from(rows) * row_bytes);
        let run = Extent {
            band: id.0,
            row: record.rows,
            stripe_rows,
            offset: 0,
            len,
            epoch: self.epoch.0,
        };
        record.rows += rows;
        Ok(run)
    }

    pub(super) fn pin(&mut self, band: BandId) {
        self.bands.get_mut(&band).expect("just allocated or claimed").pins += 1;
        self.unused.remove(&band);
    }

    pub(super) fn unpin(&mut self, band: BandId) {
        self.bands.get_mut(&band).expect("pinned").pins -= 1;
        self.settle(band);
    }

    /// Frees a band, or lists it for the next checkpoint to free, if nothing uses it.
    fn settle(&mut self, id: BandId) {
        let band = &self.bands[&id];
        if band.is_unused() && band.known {
            self.unused.insert(id);
        } else if band.is_unused() {
            self.members.context.mark(Mark::UnusedBandFreed);
            self.free(id);
        }
    }

    /// Describes a pinned band for a bypass record.
    pub fn describe_for_wal(&mut self, band: BandId) -> BandRecord {
        let band = self.bands.get_mut(&band).expect("pinned");
        band.known = true;
        BandRecord { live_bytes: 0, ..(*band.record).clone() }
    }

    /// Notes that the state now refers to `extents`, whose bands are pinned.
    pub fn hold(&mut self, extents: &[Extent]) {
        for extent in extents {
            let band = self.bands.get_mut(&extent.band()).expect("pinned");
            band.known = true;
            Rc::make_mut(&mut band.record).live_bytes += extent.len;
            self.changed.insert(extent.band());
        }
    }

    /// Notes that the state no longer refers to `extents`.
    pub fn release(&mut self, extents: &[Extent]) {
        for extent in extents {
            // The extents come from index pages, which opening could not check against the table.
            let band = self.bands.get_mut(&extent.band());
            let Some(band) = band.filter(|band| band.record.live_bytes >= extent.len) else {
                tracing::error!("band {} holds less than an index says; it is kept", extent.band);
                continue;
            };
            Rc::make_mut(&mut band.record).live_bytes -= extent.len;
            self.changed.insert(extent.band());
            self.settle(extent.band());
        }
    }

    /// The bands for a link of the chain: those that changed, or all.
    pub fn take_changes(&mut self, all: bool) -> Vec<BandRecord> {
        let changed = std::mem::take(&mut self.changed);
        let ids: Vec<BandId> =
            if all { self.bands.keys().copied().collect() } else { changed.into_iter().collect() };
        let bands = ids.iter().filter_map(|id| self.bands.get(id)).filter(|band| !band.of_chain);
        bands.map(|band| (*band.record).clone()).collect()
    }

    /// Fills in what a root says about space.
    pub fn describe_in(&self, root: &mut Root) {
        let chain = self.bands.values().filter(|band| band.of_chain && band.record.live_bytes > 0);
        root.chain_bands = chain.map(|band| (*band.record).clone()).collect();
        root.next_band = self.next_band;
        root.open_bands = self.open.iter().map(|band| band.map_or(0, |band| band.0)).collect();
    }

    /// Whether a checkpoint would free something.
    pub fn has_unused(&self) -> bool {
        !self.unused.is_empty()
    }

    /// Frees the unused bands, once a durable root has no live bytes in them.
    pub fn free_unused(&mut self) {
        for band in std::mem::take(&mut self.unused) {
            self.members.context.mark(Mark::BandFreed);
            self.free(band);
        }
    }

    fn free(&mut self, id: BandId) {
        self.open = self.open.map(|open| open.filter(|&open| open != id));
        let band = self.bands.remove(&id).expect("in the table");
        assert!(band.is_unused(), "a band in use was about to be freed");
        self.give_back(&band.record.zones);
        self.undiscarded.extend(&band.record.zones);
    }

    pub fn has_undiscarded(&self) -> bool {
        !self.undiscarded.is_empty()
    }

    /// Takes zones that should be discarded, so that nothing is written there until they are
    /// [given back](Table::give_back).
    pub fn take_undiscarded(&mut self, at_most: usize) -> Vec<Zone> {
        let zones =
            Vec::from_iter(std::iter::from_fn(|| self.undiscarded.pop_last()).take(at_most));
        zones.iter().for_each(|&zone| self.zones.take(zone).expect("free"));
        self.room = None;
        zones
    }

    pub fn give_back(&mut self, zones: &[Zone]) {
        zones.iter().for_each(|&zone| self.zones.give_back(zone));
        self.room = None;
    }

    /// Whether `need` would fit on distinct disks after as many losses as writes can survive.
    pub fn fits(&mut self, need: Need) -> bool {
        let reserved = room::reserved_bands(&self.members.geometry, need.metadata_bytes);
        let wanted = need.data_bytes.max(1);
        let room = self.room.filter(|room| {
            room.reserved == reserved && (wanted <= room.enough || room.bytes < room.enough)
        });
        let room = room.unwrap_or_else(|| {
            let enough = wanted.saturating_mul(2);
            let free = self.active_hdds().iter().map(|&disk| self.zones.free_on(disk)).collect();
            let (geometry, losses) = (&self.members.geometry, self.members.spare_hdds());
            let bytes = room::data_room(geometry, free, losses, reserved, enough);
            KnownRoom { reserved, enough, bytes }
        });
        self.room = Some(room);
        room.bytes >= wanted
    }
}
