//! What a seed draws before its run begins: the machine, the settings, and the mix of faults and
//! work. Shrinking changes only this.

use std::time::Duration;

use fastrand::Rng;
use stripelog_engine::{Code, Layout, Options, Tier};
use strum::IntoEnumIterator;

use crate::{Fault, Lopsided, disk::SLOW_BY};

const BLOCK: u64 = stripelog_ec::block::BLOCK_BYTES as u64;

pub(crate) const MAX_MEMORY_BYTES: usize = 8 << 20;

/// A kind of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case", prefix = "work.")]
#[allow(missing_docs, reason = "each is named after the call that it makes")]
pub enum Work {
    Append,
    LargeAppend,
    /// Many appends without a pause, to fill the buffer and the rings.
    Burst,
    ConditionalAppend,
    InvalidAppend,
    CreateLog,
    ReopenLog,
    DeleteLog,
    Seal,
    Trim,
    Key,
    PutBlob,
    StreamBlob,
    DeleteBlob,
    Retain,
    Skip,
    CopyEntries,
    /// Several of the others in one commit.
    Compound,
    DropFuture,
    Flush,
    Pause,
    Tidy,
    Scrub,
    Rebuild,
    /// Adds, replaces or removes a disk.
    ChangeDisks,
    /// Concurrent readers and followers.
    Read,
}

/// Everything that fixes a run.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The seed of every later choice.
    pub seed: u64,
    /// The tier and length of each disk.
    pub disks: Vec<(Tier, u64)>,
    /// Blank disks that may be added.
    pub spares: Vec<(Tier, u64)>,
    /// How the store divides them.
    pub layout: Layout,
    /// How many processes open the store before the faults stop.
    pub lives: u32,
    /// The faults that may strike.
    pub faults: Vec<Fault>,
    /// The kinds of work, each with its weight.
    pub work: Vec<(Work, u32)>,
    /// The usual number of IO boundaries between two faults of disks.
    pub fault_gap: u64,
    /// Whether more than m disks may be out of reach at once, while none is damaged.
    pub has_outages: bool,
    /// How many in a hundred crashes are aimed at a write to one of a few disks, which then come
    /// and go. That is what sets roots, and recoveries, against each other.
    pub spite_percent: u8,
    /// The speed of the HDDs.
    pub hdd_timing: Lopsided,
    /// Whether the disks lie about flushes. Never drawn, since no store can be safe then.
    pub disks_lie: bool,
}

/// A number from `low` to `high` whose logarithm is about uniform.
pub(crate) fn spread(rng: &mut Rng, low: u64, high: u64) -> u64 {
    let ceiling = high >> rng.u32(..=(high / low.max(1)).max(1).ilog2());
    rng.u64((ceiling / 2).max(low)..=ceiling.max(low))
}

fn draw_code(rng: &mut Rng) -> Code {
    let (data, parity) = match rng.u8(..10) {
        0 => (rng.usize(1..=12), rng.usize(1..=4)),
        1 => (4, 2),
        _ => (rng.usize(1..=3), rng.usize(1..=2)),
    };
    Code::new(data, parity).expect("at most 16 shards")
}

impl Plan {
    /// The plan of a seed.
    pub fn draw(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let (wal_code, data_code) = (draw_code(rng), draw_code(rng));
        let ssds = if rng.u8(..12) == 0 { 0 } else { wal_code.shards() + rng.usize(..2) };
        let spare_hdds = match rng.u8(..8) {
            0 if data_code.shards() <= 4 => data_code.shards() + rng.usize(..3),
            _ => rng.usize(..=data_code.parity() + 1),
        };
        let hdds = data_code.shards() + spare_hdds;
        let mut plan = Self::calm(seed, wal_code, ssds, data_code, hdds);
        plan.layout.ssd_ring_bytes = spread(rng, 16, 128) * BLOCK;
        plan.layout.hdd_ring_bytes = spread(rng, 16, 64) * BLOCK;
        plan.layout.zone_bytes = spread(rng, 2, 24) * BLOCK;
        plan.layout.segment_bytes = spread(rng, 2 << 10, 1 << 20);
        let (zones, is_even) = (spread(rng, 20, 160), rng.bool());
        plan.size_disks(|| if is_even { zones } else { rng.u64(zones..2 * zones) });

        plan.lives = rng.u32(5..=13);
        let fault_percent = rng.u8(20..=100);
        plan.faults = Fault::iter().filter(|_| rng.u8(..100) < fault_percent).collect();
        // It excuses all failures of writes.
        plan.faults.retain(|&fault| fault != Fault::FullFileSystem || rng.u8(..4) == 0);
        plan.faults.push(if rng.u8(..4) == 0 { Fault::ProcessCrash } else { Fault::PowerCut });
        plan.fault_gap = spread(rng, 50, 3000);
        plan.has_outages = rng.u8(..3) == 0;
        plan.spite_percent = if rng.u8(..3) == 0 { rng.u8(40..90) } else { 0 };
        if plan.spite_percent > 0 {
            // Or other faults would use up the m losses.
            plan.fault_gap *= 8;
            plan.faults.retain(|_| rng.u8(..3) == 0);
            plan.faults.extend([Fault::Vanish, Fault::PowerCut, Fault::ProcessCrash]);
        }
        let ring = plan.layout.ring_range(Tier::Hdd);
        match rng.u8(..6) {
            0 | 1 => plan.hdd_timing.writes = 0..ring.start / BLOCK,
            2 => plan.hdd_timing.writes = ring.end / BLOCK..u64::MAX,
            3 => plan.hdd_timing.reads = ring.end / BLOCK..u64::MAX,
            _ => {}
        }
        for (work, weight) in &mut plan.work {
            let is_left_out = match work {
                Work::Append | Work::CreateLog => false,
                // Each loosens some of the checks.
                Work::Retain | Work::CopyEntries | Work::ChangeDisks => rng.u8(..5) > 1,
                _ => rng.u8(..5) == 0,
            };
            *weight = if is_left_out { 0 } else { (*weight).max(1) * spread(rng, 1, 8) as u32 };
        }
        for _ in 0..if plan.has(Work::ChangeDisks) { rng.u8(1..4) } else { 0 } {
            plan.spares.extend(rng.choice(&plan.disks));
        }
        plan
    }

    pub(crate) fn has(&self, work: Work) -> bool {
        self.work.iter().any(|&(it, weight)| it == work && weight > 0)
    }

    /// A plan with every kind of work, small settings, one life and no faults.
    pub fn calm(seed: u64, wal_code: Code, ssds: usize, data_code: Code, hdds: usize) -> Self {
        let disks = [vec![(Tier::Ssd, 0); ssds], vec![(Tier::Hdd, 0); hdds]].concat();
        let mut layout = Layout::for_disks(&disks);
        (layout.wal_code, layout.data_code) = (wal_code, data_code);
        (layout.ssd_ring_bytes, layout.hdd_ring_bytes) = (16 * BLOCK, 16 * BLOCK);
        (layout.zone_bytes, layout.segment_bytes) = (4 * BLOCK, 16 << 10);
        let weight = |work| match work {
            Work::Append => 24,
            Work::LargeAppend | Work::Compound | Work::Key => 6,
            Work::ConditionalAppend | Work::CreateLog | Work::Trim => 3,
            Work::PutBlob | Work::DeleteBlob | Work::Seal | Work::Retain => 2,
            Work::ChangeDisks => 0,
            _ => 1,
        };
        let mut plan = Self {
            seed,
            disks,
            spares: Vec::new(),
            layout,
            lives: 1,
            faults: Vec::new(),
            work: Work::iter().map(|work| (work, weight(work))).collect(),
            fault_gap: u64::from(u32::MAX),
            has_outages: false,
            spite_percent: 0,
            hdd_timing: Lopsided::default(),
            disks_lie: false,
        };
        plan.size_disks(|| 64);
        plan
    }

    fn size_disks(&mut self, mut zones: impl FnMut() -> u64) {
        for (tier, bytes) in &mut self.disks {
            let zones = if *tier == Tier::Hdd { zones() } else { 0 };
            *bytes = self.layout.ring_range(*tier).end + zones * self.layout.zone_bytes;
        }
    }

    /// The parity of a tier.
    pub fn parity(&self, tier: Tier) -> usize {
        if tier == Tier::Ssd {
            self.layout.wal_code.parity()
        } else {
            self.layout.data_code.parity()
        }
    }

    /// The names of the faults and the kinds of work that it has.
    pub fn ingredients(&self) -> Vec<&'static str> {
        let faults = Fault::iter().filter(|fault| self.faults.contains(fault)).map(Into::into);
        let work = self.work.iter().filter(|(_, weight)| *weight > 0).map(|(work, _)| work.into());
        faults.chain(work).collect()
    }

    /// Takes out the fault or kind of work of this name.
    pub fn leave_out(&mut self, name: &str) {
        self.faults.retain(|fault| <&str>::from(fault) != name);
        self.work.retain(|(work, _)| <&str>::from(work) != name);
    }
}

/// Each process has settings of its own, as users may change them between runs.
pub(crate) fn draw_options(rng: &mut Rng) -> Options {
    let mut options = Options::default();
    options.memory_bytes = if rng.u8(..3) == 0 {
        256 << 10
    } else {
        spread(rng, 256 << 10, MAX_MEMORY_BYTES as u64) as usize
    };
    if rng.u8(..3) > 0 {
        options.flush_bytes = spread(rng, 4 << 10, 256 << 10) as usize;
        options.flush_age = Duration::from_millis(spread(rng, 5, 30_000));
    }
    options.bypass_bytes = spread(rng, 2 << 10, 128 << 10) as usize;
    options.shard_bytes = (spread(rng, 1, 16) * BLOCK) as usize;
    options.chunk_bytes = spread(rng, 64, 32 << 10) as usize;
    options.index_fanout = spread(rng, 2, 8) as usize;
    options.io_timeout = 2 * SLOW_BY + Duration::from_millis(spread(rng, 1, 30_000));
    options.recheck_after = Duration::from_millis(spread(rng, 300, 10_000));
    options.slow_after = Duration::from_millis(spread(rng, 4, 500));
    options.rebuild_after = Duration::from_millis(spread(rng, 1, 1_000_000));
    options.clean_after = Duration::from_millis(spread(rng, 10, 1_000_000));
    options.scrub_every =
        Duration::from_secs(if rng.u8(..4) == 0 { spread(rng, 200, 1000) } else { 0 });
    options
}
