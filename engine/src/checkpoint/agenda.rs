//! What others want of the next checkpoint, and what it leaves for them.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
};

use futures_channel::oneshot;

use super::Batch;
use crate::{
    Error, Result,
    format::{LogId, Offset, ScrubRecord},
};

#[derive(Default)]
pub(crate) struct Agenda {
    /// Callers that wait for a checkpoint that has not begun.
    pub flushers: RefCell<Vec<oneshot::Sender<Result<()>>>>,
    /// Callers that wait for freed zones to go back to the file system.
    pub discarders: RefCell<Vec<oneshot::Sender<()>>>,
    pub rewrites: RefCell<Option<Batch>>,
    pub scrub: Cell<ScrubRecord>,
    /// Set while the chain lacks changes that the catalog no longer lists, or is not safe where it is.
    pub must_rewrite_chain: Cell<bool>,

    /// From where on each log has new index pages.
    pub folded: RefCell<BTreeMap<LogId, Offset>>,
    pub flushed_bytes: Cell<u64>,
    /// How many epochs have begun since opening.
    pub epochs: Cell<u64>,
}

impl Agenda {
    /// Waits for the next whole checkpoint of a store that can be written.
    pub async fn flush(&self) -> Result<()> {
        let (flusher, flushed) = oneshot::channel();
        self.flushers.borrow_mut().push(flusher);
        flushed.await.unwrap_or(Err(Error::Closed))
    }

    pub async fn discard(&self) {
        let (discarder, discarded) = oneshot::channel();
        self.discarders.borrow_mut().push(discarder);
        let _ = discarded.await;
    }

    /// Whether someone is waiting for a checkpoint.
    pub fn is_pressing(&self) -> bool {
        !self.flushers.borrow().is_empty()
            || self.rewrites.borrow().as_ref().is_some_and(|batch| batch.is_urgent)
    }
}
