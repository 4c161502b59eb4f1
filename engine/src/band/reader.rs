//! Reads extents from the disks that hold them, and rebuilds from the other shards what those
//! cannot give.

use std::{collections::BTreeMap, ops::Range, pin::pin, rc::Rc};

use bytes::Bytes;
use futures_util::{
    FutureExt, StreamExt, TryFutureExt, TryStreamExt,
    future::{Either, join_all, select, try_join_all},
    stream::{self, FuturesUnordered},
};
use stripelog_disk::{Buffer, Priority};
use stripelog_ec::{
    Code, Grid,
    block::{BLOCK_BYTES, PAYLOAD_BYTES},
};

use super::{
    Bands,
    shard::{Blocks, ShardRows, has},
};
use crate::{
    format::{BandRecord, Extent},
    mark::Mark,
};

const SLICES_IN_FLIGHT: usize = 8;
/// Bounds the memory of a rebuild, which holds these rows of every shard.
const REBUILD_ROWS: u32 = 64;

/// Why bytes cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Unreadable(pub String);

/// Bytes that lie together in one shard.
struct Slice {
    band: Rc<BandRecord>,
    epoch: u64,
    priority: Priority,
    code: Code,
    shard: usize,
    /// The first row of its stripe.
    top: u32,
    rows: Range<u32>,
    /// Where the bytes begin in the first block.
    skip: usize,
    len: usize,
}

impl Slice {
    fn is_in_stripe_of(&self, other: &Self) -> bool {
        (self.band.id, self.top, self.epoch) == (other.band.id, other.top, other.epoch)
    }

    /// `blocks` are those of its shard, from `first_row` on.
    fn copy(&self, blocks: &[u8], first_row: u32, out: &mut [u8]) {
        // The payload of one shard lies as that of the first shard of a grid.
        let skip = (self.rows.start - first_row) as usize * PAYLOAD_BYTES + self.skip;
        Grid { code: self.code, rows: blocks.len() / BLOCK_BYTES }.read(blocks, skip, out);
    }
}

/// Blocks of one shard, and which of them are the ones wanted.
struct Checked {
    buffer: Buffer,
    intact: Vec<bool>,
}

/// Joins extents that continue each other, so that neighbours cost one read.
fn joined<'a>(extents: impl Iterator<Item = &'a Extent>) -> Vec<Extent> {
    let mut joined: Vec<Extent> = Vec::new();
    for &next in extents {
        match joined.last_mut() {
            Some(last) if last.is_followed_by(&next) => {
                last.len = last.len.saturating_add(next.len);
            }
            _ => joined.push(next),
        }
    }
    joined
}

impl Bands {
    /// The bytes of `extents`, one after the other.
    pub async fn read<'a>(
        &self,
        extents: impl Iterator<Item = &'a Extent>,
        priority: Priority,
    ) -> Result<Bytes, Unreadable> {
        let mut slices = Vec::new();
        for extent in joined(extents) {
            self.slice(extent, priority, &mut slices)?;
        }
        let length = |slices: &[Slice]| slices.iter().map(|slice| slice.len).sum();
        let mut bytes = self.members.context.pool.take_snug(length(&slices));
        let mut rest = &mut bytes[..];
        let is_degraded = |band: &BandRecord| self.members.parity_left(band) < band.parity as i32;
        let together =
            |left: &Slice, right: &Slice| left.is_in_stripe_of(right) && is_degraded(&left.band);
        let reads = slices.chunk_by(together).map(|slices| {
            self.read_slices(slices, rest.split_off_mut(..length(slices)).expect("summed above"))
        });
        stream::iter(reads).buffer_unordered(SLICES_IN_FLIGHT).try_collect::<()>().await?;
        Ok(bytes.freeze())
    }

    fn slice(
        &self,
        extent: Extent,
        priority: Priority,
        slices: &mut Vec<Slice>,
    ) -> Result<(), Unreadable> {
        let unknown = || Unreadable(format!("band {} does not hold them", extent.band));
        let band = self.space.table().get(extent.band()).ok_or_else(unknown)?;
        let code = band.code().map_err(|_| unknown())?;
        let (data, stripe_rows) = (code.data() as u64, u64::from(extent.stripe_rows));
        let shard_bytes = stripe_rows * PAYLOAD_BYTES as u64;
        let stripes = u64::from(band.rows.saturating_sub(extent.row)).checked_div(stripe_rows);
        let end = extent.offset.saturating_add(extent.len);
        if stripes.is_none_or(|stripes| end > stripes * data * shard_bytes) {
            return Err(unknown());
        }
        let mut at = extent.offset;
        while at < end {
            let (nth_shard, within) = (at / shard_bytes, (at % shard_bytes) as usize);
            let len = (end - at).min(shard_bytes - within as u64) as usize;
            let top = extent.row + (nth_shard / data * stripe_rows) as u32;
            let rows = within / PAYLOAD_BYTES..(within + len).div_ceil(PAYLOAD_BYTES);
            slices.push(Slice {
                band: band.clone(),
                epoch: extent.epoch,
                priority,
                code,
                shard: (nth_shard % data) as usize,
                top,
                rows: top + rows.start as u32..top + rows.end as u32,
                skip: within % PAYLOAD_BYTES,
                len,
            });
            at += len as u64;
        }
        Ok(())
    }

    /// Reads slices of one stripe.
    async fn read_slices(&self, slices: &[Slice], mut out: &mut [u8]) -> Result<(), Unreadable> {
        let is_missing =
            |slice: &Slice| self.members.locate(slice.band.zones[slice.shard]).is_none();
        if slices.len() > 1
            && slices.iter().any(is_missing)
            && self.decode_stripe(slices, out).await.is_some()
        {
            return Ok(());
        }
        let reads = slices.iter().map(|slice| {
            let out = out.split_off_mut(..slice.len).expect("it is as long as they are");
            self.read_hedged(slice).map_ok(|blocks| slice.copy(&blocks, slice.rows.start, out))
        });
        try_join_all(reads).await.map(drop)
    }

    /// Reads k shards once, where rebuilding each slice by itself would read them again and again.
    /// `None` unless they are all prompt and intact.
    async fn decode_stripe(&self, slices: &[Slice], mut out: &mut [u8]) -> Option<()> {
        let (first, context) = (&slices[0], &self.members.context);
        let rows = slices.iter().map(|it| it.rows.start).min()?
            ..slices.iter().map(|it| it.rows.end).max()?;
        let is_prompt = |&shard: &usize| {
            self.members
                .locate(first.band.zones[shard])
                .is_some_and(|(hdd, _)| !hdd.is_set_aside() && !self.hedges.is_behind(&hdd))
        };
        let sources = (0..first.code.shards()).filter(is_prompt).take(first.code.data());
        let reads = sources.map(async |shard| {
            let place = self.place(&first.band, shard, rows.clone()).ok()?;
            let read = place.read(context.clone(), first.priority).await;
            let checked = self.check(first, shard, rows.clone(), read).ok()?;
            (!checked.intact.contains(&false)).then_some((shard, checked.buffer))
        });
        let read: Vec<_> = join_all(reads).await.into_iter().collect::<Option<_>>()?;
        let present = read.iter().fold(0, |shards, (shard, _)| shards | 1 << shard);
        let wanted = slices.iter().fold(0, |shards, slice| shards | 1 << slice.shard) & !present;
        let mut shards = BTreeMap::from_iter(read);
        for shard in (0..first.code.shards()).filter(|&shard| has(wanted, shard)) {
            shards.insert(shard, context.pool.take_blocks(rows.len()));
        }
        let mut each = Vec::from_iter((0..first.code.shards()).map(|_| &mut [][..]));
        shards.iter_mut().for_each(|(&shard, blocks)| each[shard] = blocks);
        first.code.reconstruct(&mut each, present, wanted).ok()?;
        context.mark(Mark::StripeDecoded);
        for slice in slices {
            slice.copy(&shards[&slice.shard], rows.start, out.split_off_mut(..slice.len)?);
        }
        Some(())
    }

    /// Reads the shard itself and, if that takes unusually long, the others too.
    async fn read_hedged(&self, slice: &Slice) -> Result<Buffer, Unreadable> {
        let Ok(place) = self.place(&slice.band, slice.shard, slice.rows.clone()) else {
            return self.complete(slice, None).await;
        };
        let (hdd, context) = (place.hdd.clone(), &self.members.context);
        if self.hedges.is_behind(&hdd)
            && let Ok(rebuilt) = self.complete(slice, None).await
        {
            return Ok(rebuilt);
        }
        let hedge = async {
            // Upkeep waits its turn on purpose.
            if slice.priority != Priority::Upkeep {
                let _slot = self.hedges.patience(&self.members, &hdd, slice.rows.len()).await;
                if let Ok(rebuilt) = self.complete(slice, None).await {
                    return rebuilt;
                }
            }
            std::future::pending().await
        };
        let own = place.read(context.clone(), slice.priority).boxed_local();
        let own = match select(own, pin!(hedge)).await {
            Either::Left((own, _)) => own,
            Either::Right((rebuilt, own)) => {
                context.mark(Mark::ReadHedged);
                self.hedges.leave_behind(hdd.label.disk, own);
                return Ok(rebuilt);
            }
        };
        self.complete(slice, self.check(slice, slice.shard, slice.rows.clone(), own).ok()).await
    }

    /// Rebuilds the blocks that `own` lacks.
    async fn complete(&self, slice: &Slice, own: Option<Checked>) -> Result<Buffer, Unreadable> {
        let Checked { mut buffer, intact } = own.unwrap_or_else(|| Checked {
            buffer: self.members.context.pool.take_blocks(slice.rows.len()),
            intact: vec![false; slice.rows.len()],
        });
        let groups = buffer.chunks_mut(REBUILD_ROWS as usize * BLOCK_BYTES);
        let groups = groups.zip(intact.chunks(REBUILD_ROWS as usize));
        for (first, (group, intact)) in
            slice.rows.clone().step_by(REBUILD_ROWS as usize).zip(groups)
        {
            if intact.contains(&false) {
                self.rebuild(slice, first, group, intact).await?;
            }
        }
        Ok(buffer)
    }

    pub(super) fn place(
        &self,
        band: &BandRecord,
        shard: usize,
        rows: Range<u32>,
    ) -> Result<ShardRows, String> {
        let zone = band.zones[shard];
        let missing = || format!("disk {} is missing", zone.disk);
        let (hdd, start) = self.members.locate(zone).ok_or_else(missing)?;
        Ok(ShardRows { hdd, start, band: band.id(), shard, rows })
    }

    /// Tells which blocks are those of the slice's run, and has the others repaired.
    fn check(
        &self,
        slice: &Slice,
        shard: usize,
        rows: Range<u32>,
        read: Result<Blocks, String>,
    ) -> Result<Checked, String> {
        let checked = read.map(|Blocks { buffer, epochs }| Checked {
            buffer,
            intact: epochs.iter().map(|&epoch| epoch == Some(slice.epoch)).collect(),
        });
        let bad = checked.as_ref().map_or(0, |it| it.intact.iter().filter(|&&ok| !ok).count());
        let (band, zone) = (slice.band.id(), slice.band.zones[shard]);
        // A zone that was freed under the read says nothing about the disk.
        if (bad > 0 || checked.is_err())
            && self.space.table().get(band).is_some_and(|band| band.zones[shard] == zone)
            && let Some((hdd, _)) = self.members.locate(zone)
        {
            hdd.note_bad_blocks(bad as u64);
            if !hdd.is_set_aside() {
                self.suspects.add(band, rows);
                self.announce();
            }
        }
        checked
    }

    /// The shards of a band, those on disks that will answer soonest first.
    pub fn by_promptness(&self, band: &BandRecord) -> Vec<usize> {
        let mut shards = Vec::from_iter(0..band.zones.len());
        shards.sort_by_cached_key(|&shard| {
            let hdd = self.members.locate(band.zones[shard]);
            hdd.map(|(hdd, _)| (hdd.is_set_aside(), self.hedges.is_behind(&hdd)))
        });
        shards
    }

    /// Fills in the blocks of `own`, from row `first` on, that are not `intact`.
    async fn rebuild(
        &self,
        slice: &Slice,
        first: u32,
        own: &mut [u8],
        intact: &[bool],
    ) -> Result<(), Unreadable> {
        let context = &self.members.context;
        let grid = Grid { code: slice.code, rows: intact.len() };
        let rows = first..first + grid.rows as u32;
        let mut buffer = context.pool.take(grid.bytes());
        buffer[grid.shard_range(slice.shard)].copy_from_slice(own);
        let mut present: Vec<u32> = intact.iter().map(|&ok| u32::from(ok) << slice.shard).collect();
        let mut troubles = vec![self.trouble(&slice.band, slice.shard)];

        let mut others =
            self.by_promptness(&slice.band).into_iter().filter(|&it| it != slice.shard);
        let read = async |shard| {
            let place = self.place(&slice.band, shard, rows.clone())?;
            self.check(
                slice,
                shard,
                rows.clone(),
                place.read(context.clone(), slice.priority).await,
            )
        };
        let mut reads = FuturesUnordered::new();
        loop {
            let lacking = present.iter().filter(|&&shards| !has(shards, slice.shard));
            let fewest = lacking.map(|shards| shards.count_ones() as usize).min();
            let short = slice.code.data().saturating_sub(fewest.unwrap_or(usize::MAX));
            if short == 0 {
                break;
            }
            let more = others.by_ref().take(short.saturating_sub(reads.len()));
            reads.extend(more.map(|shard| read(shard).map(move |read| (shard, read))));
            match reads.next().await {
                Some((shard, Ok(blocks))) => {
                    buffer[grid.shard_range(shard)].copy_from_slice(&blocks.buffer);
                    for (shards, &ok) in present.iter_mut().zip(&blocks.intact) {
                        *shards |= u32::from(ok) << shard;
                    }
                    if blocks.intact.contains(&false) {
                        troubles.push(self.trouble(&slice.band, shard));
                    }
                }
                Some((_, Err(trouble))) => troubles.push(trouble),
                None => {
                    context.mark(Mark::StripeLost);
                    return Err(Unreadable(format!(
                        "their band can lose {} shards and has lost more ({}); reconnect the disks",
                        slice.code.parity(),
                        troubles.join("; "),
                    )));
                }
            }
        }
        context.mark(Mark::StripeRebuilt);
        grid.repair(&mut buffer, &present, 1 << slice.shard).expect("enough shards were counted");
        own.copy_from_slice(&buffer[grid.shard_range(slice.shard)]);
        Ok(())
    }

    fn trouble(&self, band: &BandRecord, shard: usize) -> String {
        let zone = band.zones[shard];
        match self.members.locate(zone) {
            Some((hdd, _)) => format!("{} has unreadable blocks", hdd.name()),
            None => format!("disk {} is missing", zone.disk),
        }
    }
}
