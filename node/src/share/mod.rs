//! Lets several commands use a store that only one process can have open.
//!
//! Whichever process has it open answers the others' [`Query`]s. A writer keeps the store until it
//! is done. A reader gives it up as soon as a writer asks, and goes on by asking that writer. When
//! a holder goes, those that were asking it ask the next, or open the store themselves.
//!
//! The daemon is a writer that is never done, so it also runs the commands that write, each with its
//! caller's [`Console`](crate::console::Console).
//!
//! None of this is needed for safety: the locks on the disks keep a second opening out.

// Each module uses only those above it.
mod door;
mod wire;

mod loan;
mod remote;

mod client;
mod server;

use std::{
    collections::HashSet,
    os::unix::net::UnixListener,
    path::PathBuf,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde_json::Value;
use stripelog_engine::{Amendment, Error, Folder, Store, Wait};

use crate::{
    held::Held,
    query::{Asker, Part, Query, Sink},
    shutdown, terminal,
};
use door::{Door, Knock, Role};
pub use loan::Loan;
pub use server::{Keeper, Server};

/// Long enough for a short command to finish, and short enough to be a quick error.
const WRITER_PATIENCE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(5);

/// A store that exists, and need not be open.
pub struct Access {
    path: PathBuf,
    pub folder: Folder,
    memory_bytes: Option<usize>,
    daemon: Door,
    writer: Door,
    reader: Door,
}

/// A daemon's doors, but for any that another user has.
pub struct Doors([(Option<UnixListener>, Role); 2]);

impl Doors {
    pub fn serve(self, keeper: &Arc<dyn Keeper>) -> Result<Vec<Server>> {
        let claimed = self.0.into_iter().filter_map(|(listener, role)| Some((listener?, role)));
        claimed.map(|(listener, role)| Server::start(listener, role, keeper.clone())).collect()
    }
}

impl Access {
    pub fn new(path: PathBuf, memory_bytes: Option<usize>) -> Result<Self> {
        let folder = Folder::read(&path)?;
        shutdown::watch_signals()?;
        let door = |role| Door::of(&path, &folder, role);
        let (daemon, writer, reader) =
            (door(Role::Daemon)?, door(Role::Writer)?, door(Role::Reader)?);
        Ok(Self { path, folder, memory_bytes, daemon, writer, reader })
    }

    /// Has the daemon run this process's command. False if there is none.
    pub fn hand_to_daemon(&self, loan: &Loan<'_>) -> Result<bool> {
        while let Knock::Answered(daemon) = self.daemon.knock()? {
            if client::run(&daemon, loan)? {
                return Ok(true);
            }
            thread::sleep(PAUSE);
        }
        Ok(false)
    }

    /// Other commands wait at the doors until they are served.
    pub fn become_daemon(&self) -> Result<Doors> {
        if let Knock::Answered(daemon) = self.daemon.knock()? {
            bail!("{} is in use: process {} serves it already", self.path.display(), daemon.pid);
        }
        let writer = self.take_over()?;
        let daemon = self.daemon.claim()?;
        if daemon.is_none() {
            tracing::warn!(
                "the local socket is taken or forbidden, so commands cannot reach the daemon"
            );
        }
        Ok(Doors([(daemon, Role::Daemon), (writer, Role::Writer)]))
    }

    /// For a process that has the door.
    pub fn open(&self) -> Result<Store> {
        // Held behind the old store's door, a new one would be out of everyone's reach.
        if Folder::read(&self.path)?.id() != self.folder.id() {
            bail!("{} now holds another store; run the command again", self.path.display());
        }
        let mut options = self.folder.options();
        options.memory_bytes = self.memory_bytes.unwrap_or(options.memory_bytes);
        let store = Store::open_with(&self.path, options).wait()?;
        // So that no command shows what is past its time. A store that cannot write keeps it.
        let _ = store.expire().wait();
        Ok(store)
    }

    /// Opens the store for `work`, and closes it whatever the outcome.
    pub fn write<T>(&self, work: impl FnOnce(&Held) -> Result<T>) -> Result<T> {
        self.hold(Role::Writer, self.take_over()?, work)
    }

    /// Changes a store that opens only for reading. Other commands wait at the door meanwhile.
    pub fn amend(&self, amendment: Amendment) -> Result<()> {
        let _door = self.take_over()?;
        let _spinner = terminal::spinner("changing the store");
        Ok(Store::amend(&self.path, amendment).wait()?)
    }

    fn take_over(&self) -> Result<Option<UnixListener>> {
        let listener = self.become_writer()?;
        if let Knock::Answered(reader) = self.reader.knock()? {
            client::take_over(&reader)?;
        }
        Ok(listener)
    }

    /// Gets the answer to `query`, from as many holders as it takes.
    pub fn ask<T: DeserializeOwned>(&self, mut query: Query, sink: &mut Sink<'_>) -> Result<T> {
        let mut warned = HashSet::new();
        loop {
            let asked = query.clone();
            let mut sink = |part: Part, pieces: &[&[u8]]| {
                query.advance(&part);
                let Part::Warning(text) = part else { return sink(part, pieces) };
                if warned.insert(text.clone()) {
                    tracing::warn!("{text}");
                }
                Ok(())
            };
            if let Some(answer) = self.ask_once(&asked, &mut sink)? {
                return Ok(serde_json::from_value(answer)?);
            }
            if shutdown::is_requested() {
                bail!(Error::Closed);
            }
            thread::sleep(PAUSE);
        }
    }

    /// `None` if the store changed hands.
    fn ask_once(&self, query: &Query, sink: &mut Sink<'_>) -> Result<Option<Value>> {
        if let Knock::Answered(writer) = self.writer.knock()? {
            return client::ask(&writer, query, sink);
        }
        let listener = self.reader.claim()?;
        if listener.is_none() {
            match self.reader.knock()? {
                Knock::Answered(reader) => return client::ask(&reader, query, sink),
                Knock::Nobody => return Ok(None),
                Knock::Stranger => {}
            }
        }
        // A writer claims its door and then knocks at ours, so at least one of us sees the other.
        if let Knock::Answered(_) = self.writer.knock()? {
            return Ok(None);
        }
        self.hold(Role::Reader, listener, |held| query.answer(held, Asker::Opener, sink).wait())
    }

    /// `None` if another user has the door, which leaves the disks' locks to decide.
    fn become_writer(&self) -> Result<Option<UnixListener>> {
        let began = Instant::now();
        loop {
            if let Some(listener) = self.writer.claim()? {
                return Ok(Some(listener));
            }
            if began.elapsed() > WRITER_PATIENCE {
                match self.writer.knock()? {
                    Knock::Answered(writer) => bail!(
                        "{} is in use: process {} is writing to it, and a store has one writer at \
                         a time; wait for that process, or stop it",
                        self.path.display(),
                        writer.pid,
                    ),
                    Knock::Stranger => return Ok(None),
                    Knock::Nobody => {}
                }
            }
            thread::sleep(PAUSE);
        }
    }

    fn hold<T>(
        &self,
        role: Role,
        listener: Option<UnixListener>,
        work: impl FnOnce(&Held) -> Result<T>,
    ) -> Result<T> {
        let spinner = (role == Role::Writer).then(|| terminal::spinner("opening the store"));
        let held = Held { store: self.open()?, folder: self.folder.clone(), daemon: None };
        drop(spinner);
        shutdown::guard(Some(held.store.clone()));
        let server = listener.map(|it| Server::start(it, role, Arc::new(held.clone())));
        let (server, outcome) = match server.transpose() {
            Ok(server) => (server, work(&held)),
            Err(error) => (None, Err(error)),
        };
        let closed = held.store.close().wait().context("the store did not close cleanly");
        shutdown::guard(None);
        // Only now, so that whoever finds the door free finds the disks free too.
        drop(server);
        match (outcome, closed) {
            (Ok(value), Ok(())) => Ok(value),
            (Ok(_), Err(error)) if role == Role::Writer => {
                bail!("{error:#}\nThe work was done and is durable; see `stripelog status`.")
            }
            (outcome, closed) => {
                closed.unwrap_or_else(|error| tracing::warn!("{error:#}"));
                outcome
            }
        }
    }
}
