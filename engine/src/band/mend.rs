//! The one repair, for bad reads, scrub and rebuild. It needs no index: the blocks of a row that is
//! in use are those with the highest epoch in it.
//!
//! Only blocks that were read and found wrong are written in place, so a torn repair makes nothing
//! worse. What gives read errors may be sound, and is copied to another zone instead.

use std::{collections::BTreeMap, ops::Range, rc::Rc};

use bytes::Bytes;
use futures_util::future::{join, join_all};
use stripelog_disk::{Buffer, Fault, Member, Priority, Term};
use stripelog_disk::{Tier, Traffic};
use stripelog_ec::{
    Grid,
    block::{self, BLOCK_BYTES},
};

use super::{
    Bands,
    shard::{describe, has},
};
use crate::{
    format::{BandRecord, Zone},
    mark::Mark,
    space::Repairing,
};

/// What going over some rows showed. Sets of shards have a bit for each.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Findings {
    pub checked_bytes: u64,
    pub repaired_blocks: u64,
    /// The shards that gave read errors on disks that otherwise work.
    pub erring: u32,
    /// Whether some row could not be rebuilt. It may be a torn write, which nothing refers to.
    pub has_dead_rows: bool,
    /// Whether such a row might be rebuilt with the disks that did not answer.
    pub has_doubtful_rows: bool,
}

/// Some rows of all the shards of a band.
struct Rows {
    grid: Grid,
    first: u32,
    buffer: Buffer,
    /// For each shard that was read, the epochs of its blocks.
    epochs: Vec<Option<Vec<Option<u64>>>>,
}

impl Rows {
    fn read(&self) -> impl Iterator<Item = (usize, &Vec<Option<u64>>)> + Clone {
        self.epochs.iter().enumerate().filter_map(|(shard, read)| Some((shard, read.as_ref()?)))
    }

    /// Whether `count` shards were read, and agree that every row is whole.
    fn is_unanimous(&self, count: usize) -> bool {
        let epochs: Vec<_> = self.read().map(|(_, epochs)| epochs).collect();
        epochs.len() == count
            && !epochs[0].contains(&None)
            && epochs.iter().all(|&it| it == epochs[0])
    }

    /// A row's epoch, the shards that have its blocks, and those that were read and do not.
    fn judge(&self, row: usize) -> (u64, u32, u32) {
        let top = self.read().filter_map(|(_, epochs)| epochs[row]).max();
        let (mut good, mut bad) = (0, 0);
        for (shard, epochs) in self.read() {
            *if top.is_some() && epochs[row] == top { &mut good } else { &mut bad } |= 1 << shard;
        }
        (top.unwrap_or(0), good, bad)
    }
}

/// Blocks to write, from a row on, to a zone.
struct Patch {
    zone: Zone,
    row: u32,
    blocks: Bytes,
}

type Written = BTreeMap<Zone, (Rc<Member>, Term)>;

impl Bands {
    /// How many shards must agree: enough for the code, and more than can all be stale.
    pub fn witnesses(band: &BandRecord) -> usize {
        (band.zones.len() - band.parity as usize).max(band.parity as usize + 1)
    }

    /// Checks `rows` of a band, `step_rows` at a time, and repairs their bad blocks. It reads the
    /// shards in `sources`, and the rest only where those show damage. Each shard in `targets` is
    /// durably written anew to the zone beside it; only that can fail.
    pub async fn mend(
        &self,
        band: &Repairing,
        rows: Range<u32>,
        step_rows: u32,
        sources: &[usize],
        targets: &[(usize, Zone)],
    ) -> Result<Findings, Fault> {
        let (mut findings, mut written) = (Findings::default(), Written::new());
        let mut patches = Vec::new();
        let is_target = |zone| targets.iter().any(|&(_, target)| target == zone);
        let steps = rows.clone().step_by(step_rows as usize).map(Some).chain([None]);
        for first in steps {
            // The next loss would take data, which matters more than speed.
            let is_critical = !targets.is_empty() && self.members.parity_left(&band.record) <= 0;
            let priority = if is_critical { Priority::Urgent } else { Priority::Upkeep };
            if is_critical {
                self.members.context.mark(Mark::RebuildHurried);
            } else {
                self.give_way().await;
            }
            let examine = async {
                let step = first.map(|first| first..rows.end.min(first + step_rows))?;
                let read =
                    self.read_rows(&band.record, step, sources, priority, &mut findings).await;
                Some(self.patch(&band.record, read, targets, &mut findings))
            };
            let (next, failures) = join(examine, self.apply(patches, priority, &mut written)).await;
            failures
                .into_iter()
                .find(|(zone, _)| is_target(*zone))
                .map_or(Ok(()), |it| Err(it.1))?;
            patches = next.unwrap_or_default();
        }
        let flushes = written.iter().map(async |(&zone, (hdd, term))| {
            hdd.flush(*term)
                .await
                .or_else(|fault| if is_target(zone) { Err(fault) } else { Ok(()) })
        });
        join_all(flushes).await.into_iter().collect::<Result<(), Fault>>()?;
        Ok(findings)
    }

    async fn read_rows(
        &self,
        band: &BandRecord,
        step: Range<u32>,
        sources: &[usize],
        priority: Priority,
        findings: &mut Findings,
    ) -> Rows {
        let context = &self.members.context;
        let grid = Grid { code: band.code().expect("checked by the table"), rows: step.len() };
        let (buffer, epochs) = (context.pool.take(grid.bytes()), vec![None; band.zones.len()]);
        let mut rows = Rows { grid, first: step.start, buffer, epochs };
        let others: Vec<_> = (0..band.zones.len()).filter(|it| !sources.contains(it)).collect();
        for shards in [sources, &others] {
            let places =
                shards.iter().filter_map(|&shard| self.place(band, shard, step.clone()).ok());
            let reads = places
                .map(async |place| (place.shard, place.read(context.clone(), priority).await));
            for (shard, read) in join_all(reads).await {
                let Ok(blocks) = read else {
                    findings.erring |=
                        u32::from(self.members.works(band.zones[shard].disk())) << shard;
                    continue;
                };
                rows.buffer[grid.shard_range(shard)].copy_from_slice(&blocks.buffer);
                rows.epochs[shard] = Some(blocks.epochs);
                findings.checked_bytes += blocks.buffer.len() as u64;
            }
            if rows.is_unanimous(sources.len().max(Self::witnesses(band))) {
                break;
            }
        }
        rows
    }

    /// Rebuilds the blocks that are bad or wanted.
    fn patch(
        &self,
        band: &BandRecord,
        mut rows: Rows,
        targets: &[(usize, Zone)],
        findings: &mut Findings,
    ) -> Vec<Patch> {
        let (context, grid) = (&self.members.context, rows.grid);
        let wanted = targets.iter().fold(0, |shards, (shard, _)| shards | 1 << shard);
        let mut verdicts: Vec<_> = (0..grid.rows).map(|row| rows.judge(row)).collect();
        for (row, (_, good, bad)) in verdicts.iter_mut().enumerate() {
            if (good.count_ones() as usize) < grid.code.data() {
                findings.has_dead_rows = true;
                findings.has_doubtful_rows |= bad.count_ones() <= band.parity;
                for &(shard, _) in targets.iter().filter(|(shard, _)| !has(*good, *shard)) {
                    rows.buffer[grid.block_range(shard, row)].fill(0);
                }
                (*good, *bad) = (u32::MAX >> (32 - grid.code.shards()), 0);
            }
        }
        let to_rebuild = verdicts.iter().fold(wanted, |shards, (_, _, bad)| shards | bad);
        if to_rebuild == 0 {
            return Vec::new();
        }
        let present: Vec<u32> = verdicts.iter().map(|&(_, good, _)| good).collect();
        grid.repair(&mut rows.buffer, &present, to_rebuild).expect("enough shards were counted");
        let shards = || (0..grid.code.shards()).filter(|&shard| has(to_rebuild, shard));
        for (row, &(epoch, good, _)) in verdicts.iter().enumerate() {
            for shard in shards().filter(|&shard| !has(good, shard)) {
                let (identity, tag) =
                    describe(context, band.id(), epoch, shard, rows.first + row as u32);
                block::seal(&mut rows.buffer[grid.block_range(shard, row)], &identity, tag);
            }
        }
        // A copy, so that the other shards' memory is free while this is written.
        let cut = |zone, shard, run: Range<usize>| {
            let mut blocks = context.pool.take_blocks(run.len());
            blocks.copy_from_slice(
                &rows.buffer[grid.block_range(shard, run.start).start..][..run.len() * BLOCK_BYTES],
            );
            Patch { zone, row: rows.first + run.start as u32, blocks: blocks.freeze() }
        };
        let mut patches: Vec<_> =
            targets.iter().map(|&(shard, zone)| cut(zone, shard, 0..grid.rows)).collect();
        for shard in shards().filter(|&shard| !has(wanted, shard)) {
            let (zone, mut row) = (band.zones[shard], 0);
            for run in verdicts.chunk_by(|left, right| has(left.2, shard) == has(right.2, shard)) {
                if has(run[0].2, shard) && self.members.locate_active(zone).is_some() {
                    context.mark(Mark::BlockRepaired);
                    findings.repaired_blocks += run.len() as u64;
                    patches.push(cut(zone, shard, row..row + run.len()));
                }
                row += run.len();
            }
        }
        patches
    }

    /// Writes patches into the disks' caches. Gives the zones in which that failed.
    async fn apply(
        &self,
        patches: Vec<Patch>,
        priority: Priority,
        written: &mut Written,
    ) -> Vec<(Zone, Fault)> {
        let writes = patches.into_iter().map(|Patch { zone, row, blocks }| {
            // All writes to a zone must fall in one term, for its flush to vouch for them.
            let place = self.members.locate_active(zone).map(|(hdd, term, start)| {
                (written.entry(zone).or_insert((hdd, term)).clone(), start + u64::from(row))
            });
            self.members.context.count(Tier::Hdd, Traffic::of_upkeep(blocks.len()));
            async move {
                let Some(((hdd, term), block)) = place else {
                    let (disk, cause) = (format!("disk {}", zone.disk), "it has failed".to_owned());
                    return Some((zone, Fault { disk, cause, is_full: false }));
                };
                hdd.write(priority, term, block, blocks).await.err().map(|fault| (zone, fault))
            }
        });
        join_all(writes).await.into_iter().flatten().collect()
    }
}
