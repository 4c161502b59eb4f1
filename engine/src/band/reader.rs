//! Reads extents from the disks that hold them, and rebuilds from the other shards what those
//! cannot give.

use std::{ops::Range, rc::Rc};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, future::join_all, stream};
use stripelog_disk::Buffer;
use stripelog_ec::{
    Code, Grid,
    block::{self, BLOCK_BYTES, PAYLOAD_BYTES},
};

use super::Bands;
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
    run: Extent,
    code: Code,
    shard: usize,
    rows: Range<u32>,
    /// Where the bytes begin in the first block.
    skip: usize,
    len: usize,
}

/// Blocks of one shard, and which of them passed their checksums.
struct Blocks {
    buffer: Buffer,
    intact: Vec<bool>,
}

/// Joins extents that continue each other, so that neighbours cost one read.
fn joined<'a>(extents: impl Iterator<Item = &'a Extent>) -> Vec<Extent> {
    let mut joined: Vec<Extent> = Vec::new();
    for &next in extents {
        match joined.last_mut() {
            Some(last)
                if next
                    == Extent {
                        offset: last.offset.wrapping_add(last.len),
                        len: next.len,
                        ..*last
                    } =>
            {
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
    ) -> Result<Bytes, Unreadable> {
        let mut slices = Vec::new();
        for extent in joined(extents) {
            self.slice(extent, &mut slices)?;
        }
        let mut bytes = self.members.context.pool.take(slices.iter().map(|slice| slice.len).sum());
        let mut rest = &mut bytes[..];
        let reads = slices.iter().map(|slice| {
            self.read_slice(slice, rest.split_off_mut(..slice.len).expect("summed above"))
        });
        stream::iter(reads).buffer_unordered(SLICES_IN_FLIGHT).try_collect::<()>().await?;
        Ok(bytes.freeze())
    }

    fn slice(&self, extent: Extent, slices: &mut Vec<Slice>) -> Result<(), Unreadable> {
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
                run: extent,
                code,
                shard: (nth_shard % data) as usize,
                rows: top + rows.start as u32..top + rows.end as u32,
                skip: within % PAYLOAD_BYTES,
                len,
            });
            at += len as u64;
        }
        Ok(())
    }

    async fn read_slice(&self, slice: &Slice, out: &mut [u8]) -> Result<(), Unreadable> {
        let read = self.read_blocks(slice, slice.shard, slice.rows.clone()).await;
        let mut blocks = read.unwrap_or_else(|_| Blocks {
            buffer: self.members.context.pool.take_blocks(slice.rows.len()),
            intact: vec![false; slice.rows.len()],
        });
        let groups = blocks.buffer.chunks_mut(REBUILD_ROWS as usize * BLOCK_BYTES);
        let groups = groups.zip(blocks.intact.chunks(REBUILD_ROWS as usize));
        for (first, (group, intact)) in
            slice.rows.clone().step_by(REBUILD_ROWS as usize).zip(groups)
        {
            if intact.contains(&false) {
                self.rebuild(slice, first, group, intact).await?;
            }
        }
        // The payload of one shard lies as that of the first shard of a grid.
        Grid { code: slice.code, rows: slice.rows.len() }.read(&blocks.buffer, slice.skip, out);
        Ok(())
    }

    async fn read_blocks(
        &self,
        Slice { band, run, .. }: &Slice,
        shard: usize,
        rows: Range<u32>,
    ) -> Result<Blocks, String> {
        let zone = band.zones[shard];
        let missing = || format!("disk {} is missing", zone.disk);
        let (hdd, start) = self.members.locate(zone).ok_or_else(missing)?;
        let buffer = hdd.read(start + u64::from(rows.start), rows.len()).await;
        let buffer = buffer.map_err(|fault| fault.to_string())?;
        let is_intact = |(row, block): (u32, &[u8])| {
            let (identity, tag) = self.describe(run, shard, row);
            block::verify(block, &identity) == Some(tag)
        };
        let intact: Vec<bool> = rows.zip(buffer.chunks(BLOCK_BYTES)).map(is_intact).collect();
        // A band that was freed under the read says nothing about the disk.
        if self.space.table().get(band.id()).is_some() {
            hdd.note_bad_blocks(intact.iter().filter(|intact| !**intact).count() as u64);
        }
        Ok(Blocks { buffer, intact })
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

        let mut others = (0..slice.code.shards()).filter(|&shard| shard != slice.shard);
        loop {
            let lacking = present.iter().filter(|&&shards| shards >> slice.shard & 1 == 0);
            let fewest = lacking.map(|shards| shards.count_ones() as usize).min();
            let short = slice.code.data().saturating_sub(fewest.unwrap_or(usize::MAX));
            if short == 0 {
                break;
            }
            let shards: Vec<usize> = others.by_ref().take(short).collect();
            if shards.is_empty() {
                context.mark(Mark::StripeLost);
                return Err(Unreadable(format!(
                    "their band can lose {} shards and has lost more ({}); reconnect the disks",
                    slice.code.parity(),
                    troubles.join("; "),
                )));
            }
            let reads = shards.iter().map(|&shard| self.read_blocks(slice, shard, rows.clone()));
            for (&shard, read) in shards.iter().zip(join_all(reads).await) {
                match read {
                    Ok(blocks) => {
                        buffer[grid.shard_range(shard)].copy_from_slice(&blocks.buffer);
                        for (shards, &ok) in present.iter_mut().zip(&blocks.intact) {
                            *shards |= u32::from(ok) << shard;
                        }
                        if blocks.intact.contains(&false) {
                            troubles.push(self.trouble(&slice.band, shard));
                        }
                    }
                    Err(trouble) => troubles.push(trouble),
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
