//! A simulated machine: disks, and at most one process with a store open on them.

use std::{cell::RefCell, rc::Rc, time::Duration};

use stripelog_disk::{Disk, Host, StoreId, Tier};
use stripelog_ec::block::BLOCK_BYTES;
use stripelog_engine::{Amendment, Layout, Options, Result, Store, embed};

use crate::{Access, Fault, SimDisk, Tear, World, bay::SimBay, fault::Scene};

/// Longer than any fault lasts, so a future that takes this long will never end.
const PATIENCE: Duration = Duration::from_secs(24 * 3600);

/// What a block of a disk is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    /// The label and the root slots.
    Roots,
    /// The WAL's ring.
    Ring,
    /// Zones of bands.
    Bands,
}

/// Simulated disks with a store on them.
pub struct Machine {
    /// Its clock, tasks and trace.
    pub world: Rc<World>,
    /// The disks that the store was made on, in the order of their numbers, and then those plugged in.
    pub disks: Vec<Rc<SimDisk>>,
    /// How the store divides them.
    pub layout: Layout,
    store: Option<StoreId>,
}

impl Machine {
    /// Makes disks of these tiers and lengths in bytes, and an empty store on them.
    pub fn new(world: Rc<World>, disks: &[(Tier, u64)], layout: Layout) -> Result<Self> {
        let disks = disks.iter().enumerate().map(|(number, &(tier, bytes))| {
            SimDisk::new(world.clone(), format!("{tier}{number}"), tier, bytes)
        });
        let mut machine = Self { disks: disks.collect(), world, layout, store: None };
        let tiered: Vec<_> =
            machine.disks.iter().map(|disk| (disk.tier(), disk.clone() as Rc<dyn Disk>)).collect();
        let (host, layout) = (machine.world.clone(), machine.layout.clone());
        let store = machine.block_on(async move { embed::format(host, &tiered, &layout).await })?;
        machine.store = Some(store);
        Ok(machine)
    }

    /// Plugs in a blank disk, which is not part of the store until it is added. Gives its name.
    pub fn plug_in(&mut self, tier: Tier, bytes: u64) -> String {
        let name = format!("{tier}{}", self.disks.len());
        self.disks.push(SimDisk::new(self.world.clone(), name.clone(), tier, bytes));
        name
    }

    /// The disks of one tier.
    pub fn tier(&self, tier: Tier) -> Vec<Rc<SimDisk>> {
        self.disks.iter().filter(|disk| disk.tier() == tier).cloned().collect()
    }

    /// What a block of a disk of this tier is for.
    pub fn region(&self, tier: Tier, block: u64) -> Region {
        match (block * BLOCK_BYTES as u64, self.layout.ring_range(tier)) {
            (at, ring) if at < ring.start => Region::Roots,
            (at, ring) if at < ring.end => Region::Ring,
            _ => Region::Bands,
        }
    }

    /// Starts a process that opens the store on the disks that have not vanished.
    pub fn start(&self, options: Options) -> impl Future<Output = Result<Store>> + use<> {
        self.start_on(self.disks.clone(), options)
    }

    /// As [`Machine::start`], offering these disks in this order.
    pub fn start_on(
        &self,
        disks: Vec<Rc<SimDisk>>,
        options: Options,
    ) -> impl Future<Output = Result<Store>> + use<> {
        let (store, engine) = embed::start(self.offer(disks), options);
        self.world.spawn(async { drop(engine.await) });
        store
    }

    fn offer(&self, disks: Vec<Rc<SimDisk>>) -> embed::Machine {
        let bay = SimBay::new(self.world.clone(), disks);
        embed::Machine {
            host: self.world.clone(),
            disks: bay.open_all(),
            bay: Rc::new(bay),
            expected: self.store,
        }
    }

    /// Amends the store, which no process has open, once this is polled.
    pub fn amend(&self, amendment: Amendment) -> impl Future<Output = Result<()>> + use<> {
        embed::amend(self.offer(self.disks.clone()), Options::default(), amendment)
    }

    /// Opens the store, and runs the machine until it is open.
    pub fn open(&self, options: Options) -> Result<Store> {
        self.block_on(self.start(options))
    }

    /// Runs the machine until `future` resolves.
    ///
    /// # Panics
    ///
    /// If it never does.
    pub fn block_on<T: 'static>(&self, future: impl Future<Output = T> + 'static) -> T {
        self.run_until(future, || false).expect("never interrupted")
    }

    /// As [`Machine::block_on`], but stops as soon as `interrupt`, which is called between any two
    /// steps, says so. The future then stays among the tasks.
    pub fn run_until<T: 'static>(
        &self,
        future: impl Future<Output = T> + 'static,
        mut interrupt: impl FnMut() -> bool,
    ) -> Option<T> {
        /// Far more than any test needs, so that a task that wakes itself for ever is caught.
        const MAX_STEPS_WITHOUT_IO: u32 = 2_000_000;
        let outcome = Rc::new(RefCell::new(None));
        let slot = outcome.clone();
        self.world.spawn(async move { *slot.borrow_mut() = Some(future.await) });
        let deadline = self.world.now() + PATIENCE;
        let (mut boundaries, mut steps_without_io) = (0, 0);
        while outcome.borrow().is_none() && !interrupt() {
            assert!(self.world.step() && self.world.now() < deadline, "the store is stuck");
            let had_io =
                std::mem::replace(&mut boundaries, self.world.io_boundaries()) != boundaries;
            steps_without_io = if had_io { 0 } else { steps_without_io + 1 };
            assert!(steps_without_io < MAX_STEPS_WITHOUT_IO, "the store is spinning");
        }
        outcome.take()
    }

    /// Kills the process. The disks keep their caches.
    pub fn crash_process(&self) {
        self.world.count("machine", Fault::ProcessCrash);
        self.end_process();
        self.disks.iter().for_each(|disk| disk.orphan_cache());
    }

    /// Kills the process, and empties every cache as `tear` says for its disk.
    pub fn cut_power(&self, mut tear: impl FnMut() -> Tear) {
        self.world.count("machine", Fault::PowerCut);
        self.end_process();
        self.disks.iter().for_each(|disk| disk.lose_power(tear()));
        self.world.reboot();
    }

    /// Drops every task, and what the disks were doing for them.
    pub(crate) fn end_process(&self) {
        let mut scenes = Vec::new();
        for disk in &self.disks {
            scenes.extend(disk.in_flight().into_iter().filter_map(|access| match access {
                Access::Read(_) => None,
                Access::Flush => Some(Scene::CrashDuringFlush),
                Access::Discard(_) => Some(Scene::CrashDuringDiscard),
                Access::Write(blocks) | Access::SynchronousWrite(blocks) => {
                    Some(match self.region(disk.tier(), blocks.start) {
                        Region::Roots => Scene::CrashDuringRootWrite,
                        Region::Ring => Scene::CrashDuringWalWrite,
                        Region::Bands => Scene::CrashDuringBandWrite,
                    })
                }
            }));
        }
        scenes.sort_by_key(|&scene| scene as u8);
        scenes.dedup_by_key(|scene| *scene as u8);
        scenes.into_iter().for_each(|scene| self.world.count("machine", scene));
        self.world.kill_tasks();
        self.disks.iter().for_each(|disk| disk.abandon_operations());
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // Tasks and events refer back to the world. After a panic they may not be safe to drop.
        if !std::thread::panicking() {
            self.world.kill_tasks();
            self.world.forget_events();
        }
    }
}
