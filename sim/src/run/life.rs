//! The life of one process: it opens the store, audits it, works, and closes it or dies.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use fastrand::Rng;
use stripelog_engine::{Options, Store, Tier};

use crate::{
    Machine, Plan, Work, World,
    fault::Scene,
    model::{Ledger, Violation, ensure},
    nemesis::Nemesis,
    plan::{MAX_MEMORY_BYTES, draw_options},
    trigger::Trigger,
    workload::{Clients, Shared, Writer, audit, read_for_ever},
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Opening,
    Working,
    Closing,
}

/// A machine, and what is known of the store on it.
pub(crate) struct Stage {
    pub machine: Rc<Machine>,
    pub shared: Rc<Shared>,
    /// A store that cannot be written can open only if its whole WAL fits in memory.
    pub needs_ample_memory: Cell<bool>,
}

/// A process that has been started.
pub(crate) struct Life {
    shared: Rc<Shared>,
    options: Options,
    phase: Cell<Phase>,
    writer: RefCell<Option<Rc<Writer>>>,
}

impl Stage {
    pub fn new(world: Rc<World>, plan: &Plan) -> Result<Self, Violation> {
        let machine = Machine::new(world.clone(), &plan.disks, plan.layout.clone());
        let mut machine = machine.map_err(|error| format!("formatting failed: {error}"))?;
        let spares = plan.spares.iter().map(|&(tier, bytes)| (tier, machine.plug_in(tier, bytes)));
        let (spares, machine) = (RefCell::new(spares.collect()), Rc::new(machine));
        machine.disks.iter().filter(|_| plan.disks_lie).for_each(|disk| disk.lie_about_flushes());
        for hdd in machine.tier(Tier::Hdd) {
            hdd.set_timing(plan.hdd_timing.clone());
        }
        let shared = Shared {
            ledger: RefCell::new(Ledger::new(plan.layout.segment_bytes, world.clone())),
            world,
            plan: plan.clone(),
            spares,
            seen_starts: RefCell::default(),
            nemesis: RefCell::new(Nemesis::new(machine.clone(), plan)),
            rng: RefCell::new(Rng::with_seed(plan.seed.rotate_left(32) ^ 1)),
            violation: RefCell::default(),
            serial: Cell::new(0),
        };
        Ok(Self { machine, shared: Rc::new(shared), needs_ample_memory: Cell::new(false) })
    }

    /// Starts a process, which runs `script` with the outcome of opening the store. It crashes when
    /// the script ends, unless that closed the store, or when its trigger fires. Says
    /// whether the script ended.
    pub fn live<Script: Future<Output = Result<(), Violation>> + 'static>(
        &self,
        trigger: impl FnOnce(&mut Nemesis) -> Trigger,
        script: impl FnOnce(Rc<Life>, stripelog_engine::Result<Store>) -> Script + 'static,
    ) -> Result<bool, Violation> {
        let (shared, world) = (&self.shared, &self.shared.world);
        let mut options = draw_options(&mut shared.rng.borrow_mut());
        if self.needs_ample_memory.get() {
            options.memory_bytes = MAX_MEMORY_BYTES;
        }
        world.note(
            "machine",
            ("start", options.memory_bytes, options.flush_bytes, options.io_timeout),
        );
        let opening =
            self.machine.start_on(shared.nemesis.borrow_mut().begin_life(), options.clone());
        let life = Life {
            shared: shared.clone(),
            options,
            phase: Cell::new(Phase::Opening),
            writer: RefCell::default(),
        };
        let life = Rc::new(life);
        let in_task = life.clone();
        let task = async move {
            let opened = opening.await;
            in_task.phase.set(Phase::Working);
            script(in_task, opened).await
        };
        let mut trigger = trigger(&mut shared.nemesis.borrow_mut());
        let mut boundaries = world.io_boundaries();
        let ended = self.machine.run_until(task, || {
            shared.nemesis.borrow_mut().tick();
            let crossed =
                world.io_boundaries() - std::mem::replace(&mut boundaries, world.io_boundaries());
            shared.violation.borrow().is_some() || trigger.fires(&self.machine, crossed)
        });
        shared.violation.take().map_or(Ok(()), Err)?;
        let has_ended = ended.transpose()?.is_some();

        life.writer.take().map_or(Ok(()), |writer| writer.collect_now())?;
        match life.phase.get() {
            Phase::Closing if has_ended => {
                world.count("machine", Scene::CleanClose);
                self.machine.end_process();
                return Ok(true);
            }
            Phase::Closing => world.count("machine", Scene::CrashWhileClosing),
            Phase::Opening => world.count("machine", Scene::CrashWhileOpening),
            Phase::Working => {}
        }
        shared.nemesis.borrow_mut().crash(&trigger);
        Ok(has_ended)
    }
}

impl Life {
    /// Audits a store that has just opened. Gives its clients, if it is fit for work.
    pub async fn begin(
        &self,
        opened: stripelog_engine::Result<Store>,
    ) -> Result<Option<Rc<Clients>>, Violation> {
        let store = match opened {
            Ok(store) => store,
            Err(error) => {
                self.shared.world.note("machine", error.to_string());
                ensure!(self.shared.nemesis.borrow().excuses_opening(), "opening failed: {error}");
                return Ok(None);
            }
        };
        let clients = Clients {
            shared: self.shared.clone(),
            store,
            memory_bytes: self.options.memory_bytes,
            handles: RefCell::default(),
        };
        Ok(audit(&clients).await?.then(|| Rc::new(clients)))
    }

    /// Does `steps` pieces of work beside some readers.
    pub async fn work(&self, clients: &Rc<Clients>, steps: u64) -> Result<(), Violation> {
        let reads = self.shared.plan.has(Work::Read);
        for _ in 0..self.shared.rng.borrow_mut().u8(..=if reads { 3 } else { 0 }) {
            self.shared.world.spawn(read_for_ever(clients.clone()));
        }
        let writer = Writer::new(clients.clone());
        self.writer.replace(Some(writer.clone()));
        writer.run(steps).await?;
        clients.check_memory().await
    }

    pub async fn close(&self, clients: &Clients) -> Result<(), Violation> {
        self.phase.set(Phase::Closing);
        let closed = clients.store.close().await;
        ensure!(
            closed.is_ok() || self.shared.nemesis.borrow().excuses_writes(),
            "closing failed: {closed:?}"
        );
        Ok(())
    }
}
