//! The clients of one process: a writer that keeps several commits in flight, and readers.

mod audit;
mod draw;
mod reader;
mod writer;

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

use fastrand::Rng;
use stripelog_engine::{Log, Store};

use crate::{
    Plan, World,
    model::{Ledger, LogUid, Violation, ensure},
    nemesis::Nemesis,
};
pub(crate) use audit::{audit, survey};
pub(crate) use reader::read_for_ever;
pub(crate) use writer::Writer;

/// What outlives the processes of a run.
pub(crate) struct Shared {
    pub world: Rc<World>,
    pub plan: Plan,
    pub ledger: RefCell<Ledger>,
    pub nemesis: RefCell<Nemesis>,
    pub rng: RefCell<Rng>,
    /// The first that a task beside the main one found.
    pub violation: RefCell<Option<Violation>>,
    pub serial: Cell<u64>,
}

impl Shared {
    /// A number that no other call gives.
    pub fn unique(&self) -> u64 {
        self.serial.replace(self.serial.get() + 1)
    }
}

/// What the clients of one process have in common.
pub(crate) struct Clients {
    pub shared: Rc<Shared>,
    pub store: Store,
    pub memory_bytes: usize,
    /// Handles of deleted logs stay for a while, as users' would.
    pub handles: RefCell<BTreeMap<LogUid, Log>>,
}

impl Clients {
    pub async fn check_memory(&self) -> Result<(), Violation> {
        let (status, budget) = (self.store.status().await, self.memory_bytes as u64);
        let buffer = status.map_or(0, |status| status.buffer_bytes);
        ensure!(buffer <= budget / 2, "the buffer takes {buffer} bytes of a budget of {budget}");
        Ok(())
    }

    fn any_log(&self, rng: &mut Rng) -> Option<(LogUid, Log)> {
        let handles = self.handles.borrow();
        rng.choice(handles.iter()).map(|(&uid, log)| (uid, log.clone()))
    }
}
