//! Making, opening and running a store.

mod format;
mod inbox;
mod keeper;
mod recover;
mod status;

use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    pin::pin,
    rc::Rc,
    sync::Arc,
    task::Poll,
};

use futures_channel::oneshot;
use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use stripelog_disk::{Disk, Host, StoreId};

use crate::{
    Error, Options, Result, band::Bands, catalog::Catalog, checkpoint::Checkpointer,
    commit::Committer, members::Stranger, read::Reads,
};
pub use format::format;
pub(crate) use inbox::Inbox;
use inbox::Mail;
use keeper::Keeper;
pub use status::{DiskState, DiskStatus, Health, Status};

/// What opening found to be wrong. It stays so until the store is opened again.
#[derive(Default)]
pub(crate) struct Condition {
    pub read_only: Option<String>,
    /// Why commits after the known ones may be missing.
    pub lost_tail: Option<String>,
}

/// The parts of an open store, as queries see them.
pub(crate) struct Parts {
    pub bands: Rc<Bands>,
    pub catalog: Rc<RefCell<Catalog>>,
    pub reads: Rc<Reads>,
    pub condition: Condition,
    committer: RefCell<Committer>,
    options: Options,
    strangers: Vec<Stranger>,
    /// Callers that wait for a checkpoint that has not begun.
    flushers: RefCell<Vec<oneshot::Sender<Result<()>>>>,
}

impl Parts {
    /// Resolves after the next whole checkpoint.
    pub fn flush(&self) -> oneshot::Receiver<Result<()>> {
        let (flusher, flushed) = oneshot::channel();
        self.catalog.borrow_mut().reclaims.retry();
        match &self.condition.read_only {
            Some(cause) => drop(flusher.send(Err(Error::Unwritable(cause.clone())))),
            None => self.flushers.borrow_mut().push(flusher),
        }
        flushed
    }
}

/// A store that has opened. It closes again if its caller has gone.
pub(crate) struct Opened {
    inbox: Option<Arc<Inbox>>,
    bypass_bytes: usize,
}

impl Opened {
    /// The inbox, and the length from which entries bypass the WAL.
    pub fn accept(mut self) -> (Arc<Inbox>, usize) {
        (self.inbox.take().expect("taken only here"), self.bypass_bytes)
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
    host: Rc<dyn Host>,
    disks: Vec<Rc<dyn Disk>>,
    expected: Option<StoreId>,
    options: Options,
    on_open: oneshot::Sender<Result<Opened>>,
) -> Stopped {
    let inbox = Arc::new(Inbox::new(options.queue_bytes()));
    let mut stopped = Stopped { inbox: inbox.clone(), ending: Err(Error::stopped()), opener: None };
    match recover::open(host, disks, expected, options).await {
        Ok((parts, checkpointer)) => {
            inbox.number_logs_from(parts.catalog.borrow().next_log());
            let bypass_bytes = parts.committer.borrow().bypass_bytes();
            drop(on_open.send(Ok(Opened { inbox: Some(inbox.clone()), bypass_bytes })));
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
    let mut recheck = pin!(parts.bands.members.recheck(&parts.options));
    poll_fn(|cx| {
        is_closing.set(inbox.collect(&mut mail, cx.waker()));
        let mut committer = parts.committer.borrow_mut();
        mail.commits.drain(..).for_each(|request| committer.submit(request));
        inbox.note_answered(&committer.poll(cx));
        drop(committer);

        tasks.extend(mail.queries.drain(..).filter_map(|query| query(&parts)));
        while let Poll::Ready(Some(())) = tasks.poll_next_unpin(cx) {}
        let closed = keeper.poll_unpin(cx);
        let _ = recheck.poll_unpin(cx);
        closed
    })
    .await
}
