//! Answers other commands while this process holds the store, each on a thread of its own.

use std::{
    ffi::OsString,
    io::{self, BufReader, PipeReader, PipeWriter},
    net::Shutdown,
    os::unix::net::{UnixListener, UnixStream},
    sync::{Arc, Weak},
    thread::{self, JoinHandle},
    time::Duration,
};

use anyhow::{Context, Result};
use futures_channel::oneshot;
use futures_lite::FutureExt;
use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use stripelog_engine::Wait;

use super::{
    PAUSE,
    door::{self, Role, Standing},
    remote::Remote,
    wire::{self, Fault, Reply, Request},
};
use crate::{
    console::{Console, Surroundings},
    held::Held,
    query::{Asker, Query},
};

const ANOTHER_RELEASE: &str =
    "another release of Stripelog holds the store; use that one, or stop it";

/// What a server has to offer.
pub trait Keeper: Send + Sync {
    fn held(&self) -> Held;

    /// Runs a caller's command line.
    fn run(&self, _arguments: Vec<OsString>, _console: &Arc<dyn Console>) -> Result<()> {
        anyhow::bail!(ANOTHER_RELEASE)
    }
}

impl Keeper for Held {
    fn held(&self) -> Held {
        self.clone()
    }
}

/// Dropping it frees the door.
pub struct Server {
    host: Arc<Host>,
    acceptor: Option<JoinHandle<()>>,
}

struct Host {
    role: Role,
    keeper: Arc<dyn Keeper>,
    /// The accepting thread owns it, so that the door is free as soon as that thread ends.
    listener: Weak<UnixListener>,
    /// While it takes commands. Each watches the pipe, which closes when they should end.
    welcome: Mutex<Option<(Arc<PipeReader>, PipeWriter)>>,
    /// Each command holds it for reading.
    commands: RwLock<()>,
}

impl Server {
    pub fn start(listener: UnixListener, role: Role, keeper: Arc<dyn Keeper>) -> Result<Self> {
        let listener = Arc::new(listener);
        let pipe = (role == Role::Daemon).then(io::pipe).transpose()?;
        let host = Arc::new(Host {
            role,
            keeper,
            listener: Arc::downgrade(&listener),
            welcome: Mutex::new(pipe.map(|(reader, writer)| (Arc::new(reader), writer))),
            commands: RwLock::default(),
        });
        let accepting = host.clone();
        let acceptor = thread::Builder::new().spawn(move || accepting.accept(&listener));
        let acceptor = acceptor.context("cannot start a thread; raise the limit on threads")?;
        Ok(Self { host, acceptor: Some(acceptor) })
    }

    /// Takes no more commands, and tells those that run to end. It goes on answering queries.
    pub fn dismiss(&self) {
        self.host.welcome.lock().take();
    }

    /// False if some have not ended in time.
    pub fn wait_for_commands(&self, patience: Duration) -> bool {
        self.host.commands.try_write_for(patience).is_some()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.host.stop_accepting();
        let _ = self.acceptor.take().map(JoinHandle::join);
    }
}

impl Host {
    fn accept(self: Arc<Self>, listener: &UnixListener) {
        for caller in listener.incoming() {
            match caller {
                Ok(caller) => {
                    let standing = door::standing(&caller, self.keeper.held().folder.path());
                    let (Some(standing), host) = (standing, self.clone()) else { continue };
                    // A caller that is dropped, here or there, tries again.
                    let _ = thread::Builder::new().spawn(move || host.serve(&caller, standing));
                }
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
                // Out of files, most likely. Its own work matters more than its callers'.
                Err(_) => thread::sleep(PAUSE),
            }
        }
    }

    /// Makes `accept` fail with `InvalidInput`.
    fn stop_accepting(&self) {
        if let Some(listener) = self.listener.upgrade() {
            let _ = rustix::net::shutdown(&*listener, rustix::net::Shutdown::Both);
        }
    }

    fn serve(&self, caller: &UnixStream, standing: Standing) -> io::Result<()> {
        let refuse = |text| wire::send(caller, &Reply::End(Err(Fault::Message(text))), &[]);
        match wire::receive(&mut BufReader::new(caller), &mut Vec::new()) {
            Ok(None) => Ok(()),
            Ok(Some(Request::GiveUp)) if self.role == Role::Reader => {
                // Our own query hears of any failure when it closes the store in its turn.
                let _ = self.keeper.held().store.close().wait();
                self.stop_accepting();
                Ok(())
            }
            _ if standing == Standing::Owner => refuse(format!(
                "the store is in use: root has it open, in process {}; run this as root, or stop that",
                std::process::id(),
            )),
            Ok(Some(Request::Ask(query))) => self.answer(caller, &query),
            Ok(Some(Request::Run(arguments, surroundings))) => {
                self.run(caller, arguments, surroundings)
            }
            _ => refuse(ANOTHER_RELEASE.into()),
        }
    }

    fn answer(&self, caller: &UnixStream, query: &Query) -> io::Result<()> {
        wire::send(caller, &Reply::Begun, &[])?;
        let (is_there, has_gone) = oneshot::channel::<()>();
        thread::scope(|scope| {
            // A follower of a quiet log would otherwise be missed only at the next record.
            thread::Builder::new().spawn_scoped(scope, move || {
                let _ = io::copy(&mut { caller }, &mut io::sink());
                drop(is_there);
            })?;
            let _hang_up = HangUp(caller);
            let mut sink =
                |part, pieces: &[&[u8]]| Ok(wire::send(caller, &Reply::Part(part), pieces)?);
            let held = self.keeper.held();
            let answer = query.answer(&held, Asker::Guest, &mut sink).or(async {
                let _ = has_gone.await;
                Ok(None)
            });
            let outcome = answer.wait().map_err(Fault::from).transpose();
            outcome.map_or(Ok(()), |outcome| wire::send(caller, &Reply::End(outcome), &[]))
        })
    }

    fn run(
        &self,
        caller: &UnixStream,
        arguments: Vec<OsString>,
        surroundings: Surroundings,
    ) -> io::Result<()> {
        let _running = self.commands.read();
        let stopping = self.welcome.lock().as_ref().map(|(reader, _)| reader.clone());
        let Some(stopping) = stopping else { return Ok(()) };
        let remote = Arc::new(Remote::new(caller.try_clone()?, surroundings, stopping));
        let _hang_up = HangUp(caller);
        wire::send(caller, &Reply::Begun, &[])?;
        let outcome = self.keeper.run(arguments, &(remote.clone() as Arc<dyn Console>));
        remote.end(outcome.map(|()| Value::Null).map_err(Fault::from))
    }
}

/// Ends the threads that still wait on a caller, and the caller's own wait, even after a panic.
struct HangUp<'a>(&'a UnixStream);

impl Drop for HangUp<'_> {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}
