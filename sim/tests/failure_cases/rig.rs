//! A small machine, and ways to drive it and look at its disks.

use std::{
    collections::BTreeSet,
    future::pending,
    ops::{Deref, Range},
    pin::pin,
    time::Duration,
};

use futures_util::FutureExt;
use stripelog_disk::{Disk, Host};
use stripelog_engine::{Layout, Log, Options, Status, Store, Tier};
use stripelog_sim::{Access, Fault, Machine, Region, SimDisk, Spell, Tear, Timing, World};

/// Entries of this length bypass the WAL.
pub const LARGE: usize = 64 << 10;

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);

/// By default 4+2 in each tier, with no disk to spare.
pub struct Shape {
    pub seed: u64,
    pub ssds: usize,
    pub hdds: usize,
    pub ring_bytes: u64,
    pub zones: u64,
    pub data_code: Option<&'static str>,
}

impl Default for Shape {
    fn default() -> Self {
        Self { seed: 0, ssds: 6, hdds: 6, ring_bytes: 256 << 10, zones: 64, data_code: None }
    }
}

impl Shape {
    pub fn build(self) -> Rig {
        let tiers = [vec![(Tier::Ssd, 0); self.ssds], vec![(Tier::Hdd, 0); self.hdds]];
        let mut disks = tiers.concat();
        let mut layout = Layout::for_disks(&disks);
        (layout.ssd_ring_bytes, layout.hdd_ring_bytes) = (self.ring_bytes, self.ring_bytes);
        layout.zone_bytes = 64 << 10;
        layout.data_code = self.data_code.map_or(layout.data_code, |code| code.parse().unwrap());
        for (tier, bytes) in &mut disks {
            let zones = if *tier == Tier::Hdd { self.zones } else { 0 };
            *bytes = layout.ring_range(*tier).end + zones * layout.zone_bytes;
        }
        let mut options = Options::default();
        options.bypass_bytes = LARGE;
        Rig { machine: Machine::new(World::new(self.seed), &disks, layout).unwrap(), options }
    }
}

/// Every operation takes just this long.
pub struct Takes(pub Duration);

impl Timing for Takes {
    fn completion(&mut self, now: Duration, _: &Access, _: &mut fastrand::Rng) -> Duration {
        now + self.0
    }
}

pub struct Rig {
    pub machine: Machine,
    pub options: Options,
}

impl Deref for Rig {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        &self.machine
    }
}

impl Rig {
    pub fn new() -> Self {
        Shape::default().build()
    }

    /// Runs the machine until `condition` holds.
    pub fn until(&self, condition: impl FnMut() -> bool) {
        self.run_until(pending::<()>(), condition);
    }

    /// As [`Machine::block_on`], for a future that borrows. No step follows its end.
    pub fn wait<T>(&self, future: impl Future<Output = T>) -> T {
        let (mut future, mut outcome) = (pin!(future), None);
        self.until(|| {
            outcome = future.as_mut().now_or_never();
            outcome.is_some()
        });
        outcome.unwrap()
    }

    pub fn now(&self) -> Duration {
        self.world.now()
    }

    pub fn open_store(&self) -> Store {
        self.open(self.options.clone()).unwrap()
    }

    /// Opens the store, and a log in it, which it makes if need be.
    pub fn open_log(&self, name: &str) -> (Store, Log) {
        let store = self.open_store();
        let log = self.wait(store.log(name)).unwrap();
        (store, log)
    }

    pub fn sleep(&self, duration: Duration) {
        self.wait(self.world.sleep(duration));
    }

    pub fn status(&self, store: &Store) -> Status {
        self.wait(store.status()).unwrap()
    }

    /// Plugs in a blank disk as long as the others of its tier, and gives its name.
    pub fn plug_in(&mut self, tier: Tier) -> String {
        let bytes = self.tier(tier)[0].blocks() * 4096;
        self.machine.plug_in(tier, bytes)
    }

    /// Cuts the power, and loses all that was not flushed.
    pub fn crash(&self) {
        self.cut_power(|| Tear::DropAll);
    }

    /// Afflicts the disks of a tier at these places in it.
    pub fn afflict(&self, tier: Tier, places: Range<usize>, spell: Spell) {
        self.tier(tier)[places].iter().for_each(|disk| disk.afflict(spell));
    }

    pub fn lose(&self, tier: Tier, places: Range<usize>) {
        self.afflict(tier, places, Spell::lasting(Fault::Vanish));
    }

    pub fn heal(&self) {
        self.disks.iter().for_each(|disk| disk.heal());
    }

    /// How often a fault has struck or the engine has taken a marked branch.
    pub fn count(&self, name: &str) -> u64 {
        self.world.trace().coverage.get(name)
    }

    #[track_caller]
    pub fn assert_reached(&self, name: &str) {
        assert!(self.count(name) > 0, "{name} never happened");
    }

    /// The durable blocks of a region of `disk` whose writes began at or after `since`.
    pub fn written_on(&self, disk: &SimDisk, region: Region, since: Duration) -> Vec<u64> {
        let written = disk.media().written().into_iter();
        let recent = written.filter(|&(_, issued)| issued >= Some(since)).map(|(block, _)| block);
        recent.filter(|&block| self.region(disk.tier(), block) == region).collect()
    }

    /// As [`Rig::written_on`] for all disks, each block with the number of its disk.
    pub fn written(&self, region: Region, since: Duration) -> BTreeSet<(usize, u64)> {
        let on_each = self.disks.iter().map(|disk| self.written_on(disk, region, since));
        let numbered = on_each.enumerate();
        numbered.flat_map(|(disk, blocks)| blocks.into_iter().map(move |at| (disk, at))).collect()
    }

    /// Checks that `act`, which runs between two power cuts, changes no block of any disk.
    pub fn assert_untouched_by<T>(&self, act: impl FnOnce() -> T) -> T {
        let contents = || -> Vec<_> {
            self.cut_power(|| Tear::KeepAll);
            self.disks.iter().map(|disk| disk.media().written()).collect()
        };
        let (before, outcome) = (contents(), act());
        assert!(contents() == before, "a disk was changed");
        outcome
    }
}
