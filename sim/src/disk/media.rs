//! What a disk holds: its durable blocks, and the writes in its volatile cache.

use std::{collections::BTreeMap, rc::Rc, time::Duration};

use fastrand::Rng;
use rustc_hash::FxHashMap;
use stripelog_ec::block::{BLOCK_BYTES, PAYLOAD_BYTES};

const SECTOR_BYTES: usize = 512;

#[derive(Clone)]
pub(super) struct Block {
    /// Without its payload if that is all zeros, so that long runs of the hardware model fit in memory.
    tail: Rc<[u8]>,
    /// When the write of exactly these bytes began. `None` once they are damaged.
    pub issued: Option<Duration>,
}

impl Block {
    pub fn new(bytes: &[u8], issued: Option<Duration>) -> Self {
        const ZEROS: &[u8] = &[0; PAYLOAD_BYTES];
        Self { tail: bytes.strip_prefix(ZEROS).unwrap_or(bytes).into(), issued }
    }

    pub fn damaged(bytes: &[u8]) -> Self {
        Self::new(bytes, None)
    }

    fn copy_to(&self, out: &mut [u8]) {
        let (zeros, tail) = out.split_at_mut(BLOCK_BYTES - self.tail.len());
        zeros.fill(0);
        tail.copy_from_slice(&self.tail);
    }
}

#[derive(Clone)]
struct Cached {
    block: Block,
    /// Counts the writes that the cache has taken.
    number: u64,
    /// Whether a failed flush has given up on it. It can still be read.
    is_doomed: bool,
}

/// What a power cut does to the sectors that were not flushed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumIter)]
pub enum Tear {
    /// All reach the disk.
    KeepAll,
    /// None does.
    DropAll,
    /// Each block does or does not.
    Blocks,
    /// Each sector is kept, dropped or garbled.
    Sectors,
    /// As `Sectors`, and no block is spared.
    AllBlocks,
}

/// The content of a disk. Clones share memory.
#[derive(Clone, Default)]
pub struct Media {
    durable: FxHashMap<u64, Block>,
    cache: BTreeMap<u64, Vec<Cached>>,
    writes: u64,
}

impl Media {
    /// Copies a block to `out`, as a read would see it.
    pub fn read(&self, at: u64, out: &mut [u8]) {
        let cached = self.cache.get(&at).and_then(|versions| versions.last());
        match cached.map(|cached| &cached.block).or(self.durable.get(&at)) {
            Some(block) => block.copy_to(out),
            None => out.fill(0),
        }
    }

    /// The durable blocks that were ever written, in order, each with when its write began, if it
    /// is undamaged.
    pub fn written(&self) -> Vec<(u64, Option<Duration>)> {
        let mut written: Vec<_> =
            self.durable.iter().map(|(&at, block)| (at, block.issued)).collect();
        written.sort_unstable();
        written
    }

    /// Durably changes a block behind the engine's back.
    pub fn tamper(&mut self, at: u64, change: impl FnOnce(&mut [u8])) {
        let mut bytes = [0; BLOCK_BYTES];
        self.read(at, &mut bytes);
        change(&mut bytes);
        self.write_through(at, Block::damaged(&bytes));
    }

    pub(super) fn write_through(&mut self, at: u64, block: Block) {
        self.cache.remove(&at);
        self.durable.insert(at, block);
    }

    pub(super) fn write_back(&mut self, at: u64, block: Block) {
        self.writes += 1;
        let cached = Cached { block, number: self.writes, is_doomed: false };
        self.cache.entry(at).or_default().push(cached);
    }

    pub(super) fn has_all(&self, mut blocks: std::ops::Range<u64>) -> bool {
        blocks.all(|at| self.durable.contains_key(&at) || self.cache.contains_key(&at))
    }

    pub(crate) fn forget_from(&mut self, first: u64) {
        self.cache.retain(|&at, _| at < first);
        self.durable.retain(|&at, _| at < first);
    }

    pub(super) fn erase(&mut self, at: u64) {
        self.cache.remove(&at);
        self.durable.remove(&at);
    }

    /// A flush that starts now covers the writes up to this number.
    pub(super) fn writes(&self) -> u64 {
        self.writes
    }

    pub(super) fn has_cached_up_to(&self, number: u64) -> bool {
        self.cache.values().flatten().any(|cached| cached.number <= number)
    }

    pub(super) fn flush(&mut self, up_to: u64) {
        self.cache.retain(|&at, versions| {
            let covered = |cached: &Cached| cached.number <= up_to && !cached.is_doomed;
            if let Some(last) = versions.iter().rposition(covered) {
                let flushed = versions.drain(..=last).next_back().expect("just found");
                self.durable.insert(at, flushed.block);
            }
            !versions.is_empty()
        });
    }

    /// No flush will write what is cached now. If it `stays_readable`, it lasts until a power cut.
    pub(super) fn drop_cache(&mut self, stays_readable: bool) {
        self.cache.values_mut().flatten().for_each(|cached| cached.is_doomed = true);
        self.cache.retain(|_, _| stays_readable);
    }

    /// Empties the cache as a power cut does. Says whether a sector was garbled.
    pub(super) fn lose_power(&mut self, tear: Tear, rng: &mut Rng) -> bool {
        let mut garbled = false;
        for (at, mut versions) in std::mem::take(&mut self.cache) {
            versions.retain(|cached| !cached.is_doomed);
            let any =
                |rng: &mut Rng| versions.get(rng.usize(..=versions.len())).map(|it| &it.block);
            let kept = match tear {
                Tear::KeepAll => versions.last().map(|cached| &cached.block),
                Tear::DropAll => None,
                Tear::Blocks => any(rng),
                _ if versions.is_empty() => None,
                Tear::Sectors if rng.bool() => any(rng),
                Tear::Sectors | Tear::AllBlocks => {
                    let mut garbled_here = false;
                    self.tamper(at, |bytes| {
                        for start in (0..BLOCK_BYTES).step_by(SECTOR_BYTES) {
                            let sector = start..start + SECTOR_BYTES;
                            if rng.u8(..8) == 0 || tear == Tear::AllBlocks && !garbled_here {
                                garbled_here = true;
                                rng.fill(&mut bytes[sector]);
                            } else if let Some(block) = any(rng) {
                                let mut version = [0; BLOCK_BYTES];
                                block.copy_to(&mut version);
                                bytes[sector.clone()].copy_from_slice(&version[sector]);
                            }
                        }
                    });
                    garbled |= garbled_here;
                    None
                }
            };
            self.durable.extend(kept.map(|block| (at, block.clone())));
        }
        garbled
    }
}
