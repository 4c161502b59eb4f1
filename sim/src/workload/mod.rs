//! The clients of one process: a writer that keeps several commits in flight, and readers.

mod audit;
mod draw;
mod operator;
mod reader;
mod writer;

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

use fastrand::Rng;
use stripelog_engine::{Error, Log, Offset, Store, Tier};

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
    /// The blank disks that no change has named yet.
    pub spares: RefCell<Vec<(Tier, String)>>,
    /// How far each log has been seen trimmed. Retention moves that without the ledger.
    pub seen_starts: RefCell<BTreeMap<LogUid, Offset>>,
}

impl Shared {
    pub fn see_start(&self, log: LogUid, start: Offset) {
        let mut starts = self.seen_starts.borrow_mut();
        let seen = starts.entry(log).or_default();
        *seen = start.max(*seen);
    }

    /// Checks that the faults so far explain an error.
    pub fn judge_refusal(&self, error: Option<&Error>, only_frees: bool) -> Result<(), Violation> {
        let is_explained = match error {
            Some(Error::Unwritable(_) | Error::OutcomeUnknown(_)) => {
                self.nemesis.borrow().excuses_writes()
            }
            Some(Error::Full | Error::MetadataFull(_)) => !only_frees,
            Some(Error::Closed | Error::Lost { .. } | Error::CannotOpen(_)) => false,
            _ => true,
        };
        ensure!(is_explained, "a write failed for no good reason: {error:?}");
        Ok(())
    }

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
