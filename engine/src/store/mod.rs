//! Making, opening and running a store.

mod amend;
mod format;
mod inbox;
mod keeper;
mod load;
mod recover;
mod status;

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    future::poll_fn,
    pin::pin,
    rc::Rc,
    sync::Arc,
    task::Poll,
};

use futures_channel::oneshot;
use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use stripelog_disk::{Bay, Disk, Host, StoreId};

use crate::{
    Error, Options, Result,
    band::Bands,
    catalog::Catalog,
    checkpoint::Checkpointer,
    members::DiskChange,
    read::Reads,
    upkeep::{Site, Upkeep},
};
pub use amend::{Amendment, amend};
pub use format::format;
pub(crate) use inbox::Inbox;
use inbox::Mail;
use keeper::Keeper;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) use load::{Loaded, load};
pub use status::{DiskState, DiskStatus, Health, Status};

/// What a store is opened on.
pub struct Machine {
    /// Time and randomness.
    pub host: Rc<dyn Host>,
    /// Its disks, in any order, and perhaps strangers.
    pub disks: Vec<Rc<dyn Disk>>,
    /// Where disks that return or are added can be had.
    pub bay: Rc<dyn Bay>,
    /// Without it, all labelled disks must be of one store.
    pub expected: Option<StoreId>,
}

/// What opening found to be wrong. It stays so until the store is opened again.
#[derive(Default)]
pub(crate) struct Condition {
    pub read_only: Option<String>,
    /// Why commits after the known ones may be missing.
    pub lost_tail: Option<String>,
    /// Why there may be a later root than the one that was found.
    pub untrusted: Option<String>,
}

/// The parts of an open store, as queries see them.
pub(crate) struct Parts {
    site: Site,
    pub bands: Rc<Bands>,
    pub catalog: Rc<RefCell<Catalog>>,
    pub reads: Rc<Reads>,
    pub upkeep: Upkeep,
    pub condition: Condition,
    bay: Rc<dyn Bay>,
    disk_changes: RefCell<VecDeque<(DiskChange, oneshot::Sender<Result<()>>)>>,
}

impl Parts {
    /// Fails if it opened for reading only.
    pub fn writable(&self) -> Result<&Self> {
        self.condition.read_only.clone().map_or(Ok(self), |cause| Err(Error::Unwritable(cause)))
    }

    /// Waits for the next whole checkpoint.
    pub async fn flush(&self) -> Result<()> {
        self.writable()?.catalog.borrow_mut().reclaims.retry();
        self.site.agenda.flush().await
    }

    pub async fn change_disks(&self, change: DiskChange) -> Result<()> {
        let (reply, changed) = oneshot::channel();
        self.writable()?.disk_changes.borrow_mut().push_back((change, reply));
        changed.await.unwrap_or(Err(Error::Closed))
    }
}

/// A store that has opened. It closes again if its caller has gone.
pub(crate) struct Opened {
    inbox: Option<Arc<Inbox>>,
    bypass_bytes: usize,
    chunk_bytes: usize,
}

impl Opened {
    /// The inbox, the length from which entries bypass the WAL, and that of chunks.
    pub fn accept(mut self) -> (Arc<Inbox>, usize, usize) {
        (self.inbox.take().expect("taken only here"), self.bypass_bytes, self.chunk_bytes)
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        drop(self.inbox.as_deref().map(Inbox::close));
    }
}

/// The end of an engine. Callers hear that the store has closed, or has failed to open, when this
/// is dropped, so release the disks first.
pub struct Stopped {
    inbox: Arc<Inbox>,
    ending: Result<()>,
    /// The caller, if the store never opened.
    opener: Option<oneshot::Sender<Result<Opened>>>,
}

impl Drop for Stopped {
    fn drop(&mut self) {
        self.inbox.end(self.ending.clone());
        if let (Some(opener), Err(error)) = (self.opener.take(), &self.ending) {
            let _ = opener.send(Err(error.clone()));
        }
    }
}

/// Opens the store, tells `on_open`, and serves it until it is closed. Dropping this is a crash.
pub(crate) async fn run(
    machine: Machine,
    options: Options,
    on_open: oneshot::Sender<Result<Opened>>,
) -> Stopped {
    let inbox = Arc::new(Inbox::new(options.queue_bytes()));
    let mut stopped = Stopped { inbox: inbox.clone(), ending: Err(Error::stopped()), opener: None };
    match recover::open(machine, options).await {
        Ok((parts, checkpointer)) => {
            inbox.number_logs_from(parts.catalog.borrow().next_log());
            let bypass_bytes = parts.site.committer.borrow().bypass_bytes();
            drop(on_open.send(Ok(Opened {
                inbox: Some(inbox.clone()),
                bypass_bytes,
                chunk_bytes: parts.site.options.chunk_bytes,
            })));
            stopped.ending = serve(Rc::new(parts), checkpointer, &inbox).await;
        }
        Err(error) => (stopped.ending, stopped.opener) = (Err(error), Some(on_open)),
    }
    stopped
}

/// Takes turns, as [`crate::turn`] describes, until the store is closed.
async fn serve(parts: Rc<Parts>, checkpointer: Checkpointer, inbox: &Inbox) -> Result<()> {
    let is_closing = Cell::new(false);
    let mut mail = Mail::default();
    let mut tasks = FuturesUnordered::new();
    let mut keeper = pin!(Keeper::new(&parts, checkpointer).run(|| is_closing.get()));
    let Site { bands, committer, options, .. } = &parts.site;
    let is_writable = parts.writable().is_ok();
    let mut recheck = pin!(bands.members.recheck(&*parts.bay, options));
    let mut upkeep = FuturesUnordered::from_iter(parts.upkeep.jobs(is_writable));
    poll_fn(|cx| {
        is_closing.set(inbox.collect(&mut mail, cx.waker()));
        let mut committer = committer.borrow_mut();
        mail.commits.drain(..).for_each(|request| committer.submit(request));
        inbox.note_answered(&committer.poll(cx));
        if committer.is_starved() || committer.wal().is_out_of_room() {
            bands.note_pressure();
        }
        drop(committer);

        tasks.extend(mail.queries.drain(..).filter_map(|query| query(&parts)));
        while let Poll::Ready(Some(())) = tasks.poll_next_unpin(cx) {}
        let _ = upkeep.poll_next_unpin(cx);
        bands.hedges.poll(cx);
        bands.members.avoid_laggards();
        let closed = keeper.poll_unpin(cx);
        if is_writable {
            let _ = recheck.poll_unpin(cx);
        }
        closed
    })
    .await
}
