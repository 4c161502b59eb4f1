//! Maps bands to zones, and counts what refers to each.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

use stripelog_ec::block::BLOCK_BYTES;

use super::{
    NoSpace, Purpose,
    open::OpenBands,
    reserve::{Knowledge, Reserve},
    siting::choose_disks,
    zones::Zones,
};
use crate::{
    format::{BandId, BandRecord, Epoch, Extent, Harm, Kind, Malformed, Root, Zone},
    mark::Mark,
    members::Members,
};

/// What one band takes in memory, roughly.
const BAND_MEMORY_BYTES: usize = 256;

pub(crate) struct Band {
    pub record: Rc<BandRecord>,
    /// When it last gained or lost live bytes, or else when the store was opened.
    pub changed_at: Duration,
    pins: u32,
    is_in_repair: bool,
    /// Its rows when it last had no pins.
    settled_rows: u32,
    /// Whether a root or the WAL may name it. If not, freeing it needs no checkpoint.
    known: bool,
}

impl Band {
    pub fn is_pinned(&self) -> bool {
        self.pins > 0
    }

    pub fn is_in_repair(&self) -> bool {
        self.is_in_repair
    }

    fn is_unused(&self) -> bool {
        self.record.live_bytes == 0 && self.pins == 0 && !self.is_in_repair
    }

    /// The root describes the bands of the chain; the chain describes the others.
    fn is_of_chain(&self) -> bool {
        self.record.kind() == Kind::Chain
    }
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
    open: OpenBands,
    next_band: u64,
    epoch: Epoch,
    /// Bands that the next link of the chain must describe.
    changed: BTreeSet<BandId>,
    /// Whether a repair has changed one, which no commit would have a link written for.
    has_repairs: bool,
    unused: BTreeSet<BandId>,

    /// How many times live data has moved.
    moves: u64,
    knowledge: Knowledge,
}

impl Table {
    /// A table that knows just the bands of the chain.
    pub fn new(members: Rc<Members>, root: &Root) -> Result<Self, Malformed> {
        let mut table = Self {
            zones: Zones::new(members.seats().map(|seat| seat.record())),
            members,
            bands: BTreeMap::new(),
            open: OpenBands::default(),
            next_band: root.next_band,
            epoch: Epoch(root.epoch),
            changed: BTreeSet::new(),
            has_repairs: false,
            unused: BTreeSet::new(),

            moves: 0,
            knowledge: Knowledge::default(),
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
        let open = root.open_bands.iter().filter_map(|&id| self.bands.get(&BandId(id)));
        open.for_each(|band| self.open.resume(&band.record));
        Ok(())
    }

    fn insert(&mut self, record: BandRecord, is_of_chain: bool) -> Result<(), Malformed> {
        if !record.is_sound(self.members.geometry.zone_rows)
            || self.bands.contains_key(&record.id())
            || is_of_chain != (record.kind() == Kind::Chain)
        {
            return Err(Malformed("band"));
        }
        record.zones.iter().try_for_each(|&zone| self.zones.take(zone))?;
        self.enter(record, true);
        Ok(())
    }

    fn enter(&mut self, record: BandRecord, known: bool) {
        self.next_band = self.next_band.max(record.id + 1);
        let (changed_at, settled_rows) = (self.members.context.host.now(), record.rows);
        let record = Rc::new(record);
        let band = Band { record, changed_at, pins: 0, is_in_repair: false, settled_rows, known };
        self.bands.insert(band.record.id(), band);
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

    pub fn band(&self, band: BandId) -> Option<&Band> {
        self.bands.get(&band)
    }

    pub fn bands(&self) -> impl Iterator<Item = &Band> {
        self.bands.values()
    }

    /// The bands that hold live bytes, from a number on.
    pub fn live_from(&self, first: u64) -> impl Iterator<Item = &BandRecord> {
        let records = self.bands.range(BandId(first)..).map(|(_, band)| &*band.record);
        records.filter(|record| record.live_bytes > 0)
    }

    pub fn next_band(&self) -> u64 {
        self.next_band
    }

    pub fn zones(&self) -> &Zones {
        &self.zones
    }

    pub fn zones_mut(&mut self) -> &mut Zones {
        &mut self.zones
    }

    pub fn reserve(&mut self) -> Reserve<'_> {
        Reserve { members: &self.members, zones: &self.zones, known: &mut self.knowledge }
    }

    /// The rest of a closed band is of no use to anyone, so only that of an open one is free.
    pub fn occupied_blocks(&self, band: &BandRecord) -> u64 {
        let is_open = self.open.all().any(|open| open == band.id());
        let rows = if is_open { band.rows } else { self.members.geometry.zone_rows };
        band.zones.len() as u64 * u64::from(rows)
    }

    /// The blocks, parity included, of freshly allocated runs.
    pub fn blocks_under(&self, runs: &[Extent]) -> u64 {
        let blocks = |run: &Extent| {
            let band = &self.bands[&run.band()].record;
            run.len.div_ceil(band.row_bytes()) * band.zones.len() as u64
        };
        runs.iter().map(blocks).sum()
    }

    pub fn usage(&self) -> Usage {
        let zone_rows = u64::from(self.members.geometry.zone_rows);
        let open = self.open.all().map(|id| &self.bands[&id].record);
        let unfilled: u64 =
            open.map(|it| it.zones.len() as u64 * zone_rows - self.occupied_blocks(it)).sum();
        let chain = self.bands().filter(|band| band.is_of_chain());
        let usable = self.members.seats().filter(|seat| seat.works() && !seat.record().is_leaving);
        let free: u64 = usable.map(|seat| u64::from(self.zones.free_on(seat.id()))).sum();
        let bytes = |blocks: u64| blocks * BLOCK_BYTES as u64;
        Usage {
            used_bytes: bytes(self.zones.taken() * zone_rows - unfilled),
            chain_bytes: bytes(chain.map(|band| self.occupied_blocks(&band.record)).sum()),
            free_bytes: bytes(free * zone_rows + unfilled),
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.bands.len() * BAND_MEMORY_BYTES
    }

    /// Rows handed out from now on are written in `epoch`, and on its disks. Says whether the chain
    /// has less parity than it could, and must be written anew before anything depends on it.
    pub fn begin_epoch(&mut self, epoch: Epoch) -> bool {
        self.epoch = epoch;
        self.knowledge.forget_room();
        let (disks, data_code) = (self.members.placeable(), self.members.geometry.data_code);
        let is_fit = |Band { record, .. }: &Band| {
            let best = record.kind().code(data_code, disks.len());
            let is_narrow = best.is_some_and(|best| match record.kind() {
                Kind::Chain => (record.parity as usize) < best.parity(),
                _ => record.zones.len() < best.shards(),
            });
            !is_narrow && record.zones.iter().all(|zone| disks.contains(&zone.disk()))
        };
        for band in Vec::from_iter(self.open.all()) {
            match is_fit(&self.bands[&band]) {
                true => self.members.context.mark(Mark::BandResumed),
                false => self.close(band),
            }
        }
        self.bands().any(|band| band.is_of_chain() && band.record.live_bytes > 0 && !is_fit(band))
    }

    /// Hands out no more rows of a band.
    pub fn close(&mut self, band: BandId) {
        self.open.close(band);
    }

    /// The open band that data of this purpose goes to, which has a free row.
    fn band_for(&mut self, purpose: Purpose) -> Result<BandId, NoSpace> {
        if let Some(band) = self.open.get(purpose) {
            if self.bands[&band].record.rows < self.members.geometry.zone_rows {
                return Ok(band);
            }
            self.close(band);
        }
        if purpose == purpose.kind.into() {
            return self.open_band(purpose);
        }
        // The reserve counts on one open band of each kind.
        let shared = (self.open.nearest_if_crowded(purpose)).or_else(|| {
            let wider = if purpose.track > 0 {
                Purpose { track: 0, ..purpose }
            } else {
                purpose.kind.into()
            };
            (!self.reserve().can_spare(1)).then_some(wider)
        });
        self.members.context.mark(if shared.is_some() {
            Mark::ClassesShared
        } else {
            Mark::ClassBandOpened
        });
        match shared {
            Some(shared) => self.band_for(shared),
            None => self.open_band(purpose),
        }
    }

    fn open_band(
        &mut self,
        purpose @ Purpose { kind, class, .. }: Purpose,
    ) -> Result<BandId, NoSpace> {
        // The reserve counts on the emptiest disks being taken.
        let has_choice = !kind.is_metadata() && self.reserve().can_spare(1);
        let beside = self.open.beside(purpose).filter(|_| has_choice);
        let beside: Vec<_> =
            beside.flat_map(|band| self.bands[&band].record.zones.clone()).collect();
        let (code, disks) = choose_disks(&self.members, &self.zones, kind, self.next_band, &beside)
            .ok_or(NoSpace)?;
        let record = BandRecord {
            id: self.next_band,
            parity: code.parity() as u32,
            zones: disks.into_iter().map(|disk| self.zones.take_lowest(disk)).collect(),
            kind: kind.into(),
            class: class.0,
            ..BandRecord::default()
        };
        let id = record.id();
        self.enter(record, false);
        self.open.open(purpose, id);
        Ok(id)
    }

    /// Hands out the next run of equally tall stripes for up to `bytes`.
    pub(super) fn next_run(
        &mut self,
        purpose: Purpose,
        bytes: u64,
        stripe_rows: u32,
    ) -> Result<Extent, NoSpace> {
        let (id, zone_rows) = (self.band_for(purpose)?, self.members.geometry.zone_rows);
        let record = Rc::make_mut(&mut self.bands.get_mut(&id).expect("open").record);
        let row_bytes = record.row_bytes();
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
        let pinned = self.bands.get_mut(&band).expect("pinned");
        pinned.pins -= 1;
        if pinned.pins == 0 {
            pinned.settled_rows = pinned.record.rows;
        }
        self.settle(band);
    }

    pub(super) fn begin_repair(&mut self, band: BandId) -> Option<(Rc<BandRecord>, u32)> {
        let band =
            self.bands.get_mut(&band).filter(|it| it.record.live_bytes > 0 && !it.is_in_repair)?;
        band.is_in_repair = true;
        Some((band.record.clone(), band.settled_rows))
    }

    pub(super) fn end_repair(&mut self, band: BandId) {
        self.bands.get_mut(&band).expect("in repair").is_in_repair = false;
        self.settle(band);
    }

    pub(super) fn relocate(&mut self, band: BandId, shard: usize, target: Zone) {
        let old = self.amend(band, |record| std::mem::replace(&mut record.zones[shard], target));
        old.into_iter().for_each(|old| self.zones.vacate(old));
        self.note_move();
    }

    pub fn set_harm(&mut self, band: BandId, harm: Harm) {
        if self.bands.get(&band).is_some_and(|band| band.record.harm() != harm) {
            self.amend(band, |record| record.set_harm(harm));
        }
    }

    fn amend<T>(&mut self, band: BandId, change: impl FnOnce(&mut BandRecord) -> T) -> Option<T> {
        let outcome = change(Rc::make_mut(&mut self.bands.get_mut(&band)?.record));
        self.changed.insert(band);
        self.has_repairs = true;
        Some(outcome)
    }

    pub fn has_repairs(&self) -> bool {
        self.has_repairs
    }

    /// A read that fails after this has changed may have looked in the old place.
    pub fn moves(&self) -> u64 {
        self.moves
    }

    pub fn note_move(&mut self) {
        self.moves += 1;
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
            let live_bytes = self.bands[&extent.band()].record.live_bytes;
            self.set_live_bytes(extent.band(), live_bytes + extent.len);
        }
    }

    /// Notes that the state no longer refers to `extents`.
    pub fn release(&mut self, extents: &[Extent]) {
        for extent in extents {
            // The extents come from index pages, which opening could not check against the table.
            let band = self.bands.get(&extent.band());
            match band.and_then(|band| band.record.live_bytes.checked_sub(extent.len)) {
                Some(live_bytes) => self.set_live_bytes(extent.band(), live_bytes),
                None => tracing::error!(
                    "band {} holds less than an index says; it is kept",
                    extent.band
                ),
            }
        }
    }

    /// Replaces the counts of all but the chain's bands, once index pages have been given up.
    pub fn recount(&mut self, live_bytes: &BTreeMap<BandId, u64>) {
        let counted = self.bands().filter(|band| band.record.live_bytes > 0 && !band.is_of_chain());
        for band in Vec::from_iter(counted.map(|band| band.record.id())) {
            self.set_live_bytes(band, live_bytes.get(&band).copied().unwrap_or(0));
        }
    }

    fn set_live_bytes(&mut self, id: BandId, live_bytes: u64) {
        let band = self.bands.get_mut(&id).expect("in the table");
        (band.known, band.changed_at) = (true, self.members.context.host.now());
        Rc::make_mut(&mut band.record).live_bytes = live_bytes;
        self.changed.insert(id);
        self.settle(id);
    }

    /// The bands for a link of the chain: those that changed, or all.
    pub fn take_changes(&mut self, all: bool) -> Vec<BandRecord> {
        let changed = std::mem::take(&mut self.changed);
        self.has_repairs = false;
        self.zones.note_vacated_saved();
        let ids: Vec<BandId> =
            if all { self.bands.keys().copied().collect() } else { changed.into_iter().collect() };
        let bands =
            ids.iter().filter_map(|id| self.bands.get(id)).filter(|band| !band.is_of_chain());
        bands.map(|band| (*band.record).clone()).collect()
    }

    /// Fills in what a root says about space.
    pub fn describe_in(&self, root: &mut Root) {
        let chain =
            self.bands.values().filter(|band| band.is_of_chain() && band.record.live_bytes > 0);
        root.chain_bands = chain.map(|band| (*band.record).clone()).collect();
        root.next_band = self.next_band;
        root.open_bands = self.open.all().map(|band| band.0).collect();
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
        self.zones.free_vacated();
    }

    fn free(&mut self, id: BandId) {
        self.close(id);
        let band = self.bands.remove(&id).expect("in the table");
        assert!(band.is_unused(), "a band in use was about to be freed");
        self.zones.free(&band.record.zones);
    }
}
