//! The one stripe writer and reader, and the repair of what they find.

mod hedge;
mod mend;
mod reader;
mod shard;
mod suspects;
mod writer;

use std::{cell::Cell, rc::Rc, time::Duration};

use async_lock::Semaphore;
use bytesize::ByteSize;
use event_listener::Event;
use futures_util::{StreamExt, stream};
use stripelog_disk::DiskId;
use stripelog_ec::block::{BLOCK_BYTES, PAYLOAD_BYTES};

use crate::{
    Error, Options, Result,
    format::DiskRecord,
    members::{Members, millis},
    space::{Demand, Space, disks_for_open_bands},
};
use hedge::Hedges;
pub(crate) use mend::Findings;
pub(crate) use reader::Unreadable;
pub(crate) use shard::has;
use suspects::Suspects;
pub(crate) use writer::Content;

/// Stripes that one write keeps in flight: one on the disks while the next is encoded.
const STRIPES_PER_WRITE: usize = 2;
/// Of all writes together.
const STRIPES_IN_FLIGHT: usize = 6;
const DISCARDS_AT_ONCE: usize = 8;
/// No checkpoint can run meanwhile.
const DISCARDS_IN_A_ROUND: usize = 64;
/// While commits wait for the HDDs, background work runs only for a part of each period.
const BACKGROUND_PERIOD: Duration = Duration::from_secs(2);
const BACKGROUND_PART: Duration = Duration::from_millis(300);

pub(crate) struct Bands {
    pub members: Rc<Members>,
    pub space: Space,
    pub suspects: Suspects,
    pub hedges: Hedges,
    pub demand: Demand,
    /// Tells upkeep that there may be something to do.
    pub news: Event,
    /// Whether a commit waits for freed zones to go back to the file system.
    pub must_discard: Cell<bool>,
    stripe_rows: u32,
    stripe_slots: Semaphore,
    pressed_until: Cell<Duration>,
}

impl Bands {
    pub fn new(members: Rc<Members>, space: Space, options: &Options) -> Self {
        let shards = STRIPES_IN_FLIGHT * members.geometry.data_code.shards();
        let rows = options.shard_bytes.min(options.stripes_bytes() / shards) / BLOCK_BYTES;
        Self {
            stripe_rows: rows.clamp(1, members.geometry.zone_rows as usize) as u32,
            members,
            space,
            suspects: Suspects::default(),
            hedges: Hedges::default(),
            demand: Demand::default(),
            news: Event::new(),
            must_discard: Cell::new(false),
            stripe_slots: Semaphore::new(STRIPES_IN_FLIGHT),
            pressed_until: Cell::default(),
        }
    }

    pub fn announce(&self) {
        self.news.notify(usize::MAX);
    }

    /// Notes that commits are waiting for a flush.
    pub fn note_pressure(&self) {
        self.pressed_until.set(self.members.context.host.now() + BACKGROUND_PERIOD / 2);
    }

    /// Waits until background work may go on.
    async fn give_way(&self) {
        let host = &self.members.context.host;
        let now = host.now();
        let into_period =
            Duration::from_nanos((now.as_nanos() % BACKGROUND_PERIOD.as_nanos()) as u64);
        if now < self.pressed_until.get() && into_period > BACKGROUND_PART {
            host.sleep_until(now - into_period + BACKGROUND_PERIOD).await;
        }
    }

    /// How many bands can be written side by side, each on disks of its own.
    pub fn tracks(&self) -> usize {
        let shards = self.members.geometry.data_code.shards();
        (disks_for_open_bands(self.members.placeable().len(), shards) / shards)
            .clamp(1, STRIPES_IN_FLIGHT)
    }

    /// The data in a full stripe.
    pub fn stripe_bytes(&self) -> usize {
        self.stripe_rows as usize * self.members.geometry.data_code.data() * PAYLOAD_BYTES
    }

    /// A disk that should now be dropped, retired or reinstated.
    pub fn disk_to_move(&self, options: &Options) -> Option<DiskId> {
        let is_empty = |disk| self.space.table().zones().taken_on(disk) == 0;
        self.members.next_to_move(millis(options.rebuild_after), is_empty)
    }

    /// How many of a disk's zones the others plainly cannot take.
    pub fn zones_lacking_without(&self, old: DiskId) -> u32 {
        let (table, mut others) = (self.space.table(), self.members.staying());
        others.retain(|&disk| disk != old);
        // With fewer disks than shards, each of the others has a shard of the same bands already.
        let can_share = others.len() >= self.members.geometry.data_code.shards();
        let free = others.iter().filter(|_| can_share).map(|&disk| table.zones().free_on(disk));
        free.fold(table.zones().taken_on(old), u32::saturating_sub)
    }

    /// Refuses to let a disk leave unless the others, and its replacement, have room for its zones.
    pub fn check_room_without(&self, old: DiskId, replacement: Option<DiskRecord>) -> Result<()> {
        let lacking = self
            .zones_lacking_without(old)
            .saturating_sub(replacement.map_or(0, |disk| disk.zones));
        if lacking == 0 || self.members.seat(old).is_some_and(|seat| seat.record().is_leaving) {
            return Ok(());
        }
        let zone_bytes = self.members.geometry.zone_bytes();
        Err(Error::DiskChange(format!(
            "there is no room for {} of what disk {old} holds; use a larger disk, or trim or delete \
         a log first",
            ByteSize(u64::from(lacking) * zone_bytes),
        )))
    }

    /// Asks for a discard if that could make room for `data_bytes` in the file system. Says whether it did.
    pub fn ask_to_discard(&self, data_bytes: u64) -> bool {
        let mut table = self.space.table();
        self.must_discard
            .set(table.zones().has_undiscarded() && !table.reserve().can_grow(data_bytes));
        self.must_discard.get()
    }

    /// Gives the space of freed zones back to the file system, where the disks are files. Nothing
    /// that has been promised space may be waiting for it. Says whether more are left.
    pub async fn discard_some(&self) -> bool {
        let zones = self.space.table().zones_mut().take_undiscarded(DISCARDS_IN_A_ROUND);
        let rows = self.members.geometry.zone_rows.into();
        let places = zones.iter().filter_map(|&zone| self.members.locate(zone));
        stream::iter(places)
            .for_each_concurrent(DISCARDS_AT_ONCE, async |(hdd, start)| {
                hdd.discard(start, rows).await
            })
            .await;
        let mut table = self.space.table();
        zones.into_iter().for_each(|zone| table.zones_mut().give_back(zone));
        table.zones().has_undiscarded()
    }
}
