//! Answers other commands while this one holds the store, each on a thread of its own.

use std::{
    io::{self, BufReader},
    net::Shutdown,
    os::unix::net::{UnixListener, UnixStream},
    sync::{Arc, Weak},
    thread::{self, JoinHandle},
};

use anyhow::{Context, Result};
use futures_channel::oneshot;
use futures_lite::FutureExt;
use stripelog_engine::{Folder, Store, Wait};

use super::{
    PAUSE,
    door::{self, Role},
    wire::{self, Reply, Request},
};
use crate::query::{Asker, Query};

/// Dropping it frees the door.
pub struct Server {
    host: Arc<Host>,
    acceptor: Option<JoinHandle<()>>,
}

struct Host {
    role: Role,
    store: Store,
    folder: Folder,
    /// The accepting thread owns it, so that the door is free as soon as that thread ends.
    listener: Weak<UnixListener>,
}

impl Server {
    pub fn start(listener: UnixListener, role: Role, store: Store, folder: Folder) -> Result<Self> {
        let listener = Arc::new(listener);
        let host = Arc::new(Host { role, store, folder, listener: Arc::downgrade(&listener) });
        let accepting = host.clone();
        let acceptor = thread::Builder::new().spawn(move || accepting.accept(&listener));
        let acceptor = acceptor.context("cannot start a thread; raise the limit on threads")?;
        Ok(Self { host, acceptor: Some(acceptor) })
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
                Ok(caller) if door::may_enter(&caller) => {
                    let host = self.clone();
                    // A caller that is dropped, here or there, tries again.
                    let _ = thread::Builder::new().spawn(move || host.serve(&caller));
                }
                Ok(_) => {}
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

    fn serve(&self, caller: &UnixStream) -> io::Result<()> {
        let reply = match wire::receive(&mut BufReader::new(caller), &mut Vec::new()) {
            Ok(None) => None,
            Ok(Some(Request::Ask(query))) => return self.answer(caller, &query),
            Ok(Some(Request::GiveUp)) if self.role == Role::Reader => {
                // Our own query hears of any failure when it closes the store in its turn.
                let _ = self.store.close().wait();
                self.stop_accepting();
                None
            }
            _ => Some("another release of Stripelog holds the store; use that one, or stop it"),
        };
        reply.map_or(Ok(()), |text| wire::send(caller, &Reply::Failure(text.to_owned()), &[]))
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
            let mut sink =
                |part, pieces: &[&[u8]]| Ok(wire::send(caller, &Reply::Part(part), pieces)?);
            let answer =
                query.answer(&self.store, &self.folder, Asker::Guest, &mut sink).or(async {
                    let _ = has_gone.await;
                    Ok(None)
                });
            let sent = match answer.wait() {
                Ok(None) => Ok(()),
                Ok(Some(answer)) => wire::send(caller, &Reply::Answer(answer), &[]),
                Err(error) => wire::send(caller, &Reply::Failure(format!("{error:#}")), &[]),
            };
            caller.shutdown(Shutdown::Both).and(sent)
        })
    }
}
