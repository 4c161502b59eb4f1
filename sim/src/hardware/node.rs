//! An open store on modelled disks.

use std::{cell::RefCell, hash::BuildHasher, ops::Range, rc::Rc, time::Duration};

use fastrand::Rng;
use rustc_hash::FxBuildHasher;
use stripelog_disk::Disk;
use stripelog_engine::{Layout, Options, Result, Store, Tier};

use super::{BLOCK, Hdd, Scenario, Ssd};
use crate::{Access, Machine, SimDisk, Timing, World};

/// An HDD whose zones lie all over the platter, as after long use. A new store fills the zones next
/// to its roots, where every seek would be short.
struct Aged {
    hdd: Rc<RefCell<Hdd>>,
    salt: u64,
    first_zone: u64,
    zone_blocks: u64,
    zones: u64,
}

impl Aged {
    fn place(&self, blocks: &Range<u64>) -> Range<u64> {
        let Some(within) = blocks.start.checked_sub(self.first_zone) else { return blocks.clone() };
        let seed = FxBuildHasher.hash_one((self.salt, within / self.zone_blocks));
        let zone = Rng::with_seed(seed).u64(..self.zones);
        let start = self.first_zone + zone * self.zone_blocks + within % self.zone_blocks;
        start..start + (blocks.end - blocks.start)
    }
}

impl Timing for Aged {
    fn completion(&mut self, now: Duration, access: &Access, rng: &mut Rng) -> Duration {
        let placed = match access {
            Access::Read(blocks) => Access::Read(self.place(blocks)),
            Access::Write(blocks) => Access::Write(self.place(blocks)),
            Access::SynchronousWrite(blocks) => Access::SynchronousWrite(self.place(blocks)),
            Access::Flush | Access::Discard(_) => access.clone(),
        };
        self.hdd.borrow_mut().completion(now, &placed, rng)
    }
}

pub(super) struct Node {
    pub store: Store,
    pub machine: Machine,
    pub hdds: Vec<Rc<RefCell<Hdd>>>,
}

fn model(disk: &SimDisk, scenario: &Scenario, layout: &Layout) -> Rc<RefCell<Hdd>> {
    let rng = &mut Rng::with_seed(FxBuildHasher.hash_one(disk.name()));
    let hdd = Rc::new(RefCell::new(Hdd::new(scenario.hdd, rng.f64())));
    disk.set_timing(Aged {
        hdd: hdd.clone(),
        salt: rng.u64(..),
        first_zone: layout.ring_range(Tier::Hdd).end / BLOCK,
        zone_blocks: layout.zone_bytes / BLOCK,
        zones: scenario.zones(layout),
    });
    hdd
}

fn options(scenario: &Scenario) -> Options {
    let mut options = Options::default();
    options.memory_bytes = scenario.memory.0 as usize;
    options
}

impl Node {
    pub fn open(scenario: &Scenario, disks: &[(Tier, u64)], layout: Layout) -> Result<Self> {
        let machine = Machine::new(World::new(0), disks, layout)?;
        machine.tier(Tier::Ssd).iter().for_each(|ssd| ssd.set_timing(Ssd::new(scenario.ssd)));
        let hdds =
            machine.tier(Tier::Hdd).iter().map(|it| model(it, scenario, &machine.layout)).collect();
        Ok(Self { store: machine.open(options(scenario))?, machine, hdds })
    }

    /// The store has been closed.
    pub fn reopen(&mut self, scenario: &Scenario) -> Result<()> {
        self.store = self.machine.open(options(scenario))?;
        Ok(())
    }

    pub fn plug_in_hdd(&mut self, scenario: &Scenario) -> Rc<SimDisk> {
        self.machine.plug_in(Tier::Hdd, scenario.hdd.size.0);
        let disk = self.machine.disks.last().expect("just plugged in");
        self.hdds.push(model(disk, scenario, &self.machine.layout));
        disk.clone()
    }
}
