//! Where the daemon takes commands from the command line.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    sync::{Arc, mpsc},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use parking_lot::{Condvar, Mutex};
use stripelog_engine::Amendment;

use crate::{console::Console, held::Held, share::Keeper};

/// Long enough for a short command to finish, and short enough to be a quick error.
const PATIENCE: Duration = Duration::from_secs(1);

/// Runs a command line.
pub type Runner = fn(Vec<OsString>, &Arc<dyn Console>, &Desk) -> Result<()>;

/// What the daemon's main thread is asked to do.
pub enum Errand {
    Stop,
    ReloadTls,
    Amend(Amendment, mpsc::Sender<Result<()>>),
}

pub struct Desk {
    held: Mutex<Held>,
    runner: Runner,
    errands: mpsc::Sender<Errand>,
    /// The commands that are running and take turns.
    taken: Mutex<BTreeSet<&'static str>>,
    freed: Condvar,
}

pub struct Turn<'a> {
    desk: &'a Desk,
    command: &'static str,
}

impl Desk {
    pub(super) fn new(held: Held, runner: Runner, errands: mpsc::Sender<Errand>) -> Self {
        let (held, taken, freed) = (Mutex::new(held), Mutex::default(), Condvar::new());
        Self { held, runner, errands, taken, freed }
    }

    pub(super) fn replace(&self, held: Held) {
        *self.held.lock() = held;
    }

    /// Has the daemon close its store, amend it, and serve it again.
    pub fn amend(&self, amendment: Amendment) -> Result<()> {
        let (done, amended) = mpsc::channel();
        let _ = self.errands.send(Errand::Amend(amendment, done));
        amended.recv().ok().context("the daemon has stopped; see its log")?
    }

    /// For a command of which two must not run at once.
    pub fn take_turn(&self, command: &'static str) -> Result<Turn<'_>> {
        let mut taken = self.taken.lock();
        self.freed.wait_while_for(&mut taken, |it| it.contains(command), PATIENCE);
        ensure!(
            taken.insert(command),
            "the daemon is running another {command}; wait for it to end"
        );
        Ok(Turn { desk: self, command })
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.desk.taken.lock().remove(self.command);
        self.desk.freed.notify_all();
    }
}

impl Keeper for Desk {
    fn held(&self) -> Held {
        self.held.lock().clone()
    }

    fn run(&self, arguments: Vec<OsString>, console: &Arc<dyn Console>) -> Result<()> {
        // No command takes a secret as an argument.
        tracing::info!(arguments = ?arguments.get(1..).unwrap_or_default(), "running a command");
        (self.runner)(arguments, console, self)
    }
}
