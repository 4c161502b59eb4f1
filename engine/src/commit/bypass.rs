//! Writes the entries of large commits straight to bands, and holds back what must follow them.

use std::{
    cell::RefCell,
    collections::VecDeque,
    rc::Rc,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use rustc_hash::FxHashSet;

use super::{
    admission::Reservation,
    request::{Change, Request},
};
use crate::{
    Error, Result,
    band::{Bands, Content},
    catalog::Catalog,
    format::Kind,
    mark::Mark,
    space::{Allocation, Purpose},
};

/// One is encoded while the other is flushed.
const WRITES_PER_TRACK: usize = 2;

/// A commit that has been judged, and awaits its place in the WAL.
pub(super) struct Judged {
    pub request: Request,
    pub reservation: Reservation,
    /// Where its entries lie, one after the other, if they bypassed; or why it fails.
    pub outcome: Result<Option<Allocation>>,
}

impl Judged {
    fn is_unwritten(&self) -> bool {
        self.reservation.bypasses && matches!(self.outcome, Ok(None))
    }
}

struct Held {
    number: u64,
    judged: Judged,
    is_writing: bool,
    has_failed_before: bool,
}

pub(super) struct Bypass {
    bands: Rc<Bands>,
    catalog: Rc<RefCell<Catalog>>,
    /// In the order of submission.
    held: VecDeque<Held>,
    next_number: u64,
    /// What the held commits touch.
    touched: FxHashSet<u64>,
    writes: FuturesUnordered<LocalBoxFuture<'static, (u64, Result<Allocation>)>>,
    /// Whether a commit has become ready since [`Bypass::take_ready`].
    has_news: bool,
}

impl Bypass {
    pub fn new(bands: Rc<Bands>, catalog: Rc<RefCell<Catalog>>) -> Self {
        Self {
            bands,
            catalog,
            held: VecDeque::new(),
            next_number: 0,
            touched: FxHashSet::default(),
            writes: FuturesUnordered::new(),
            has_news: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn is_writing(&self) -> bool {
        !self.writes.is_empty()
    }

    fn must_wait(&self, judged: &Judged) -> bool {
        let request = &judged.request;
        let is_behind = !self.held.is_empty()
            && (request.is_barrier()
                || request.touches().any(|touch| self.touched.contains(&touch)));
        if is_behind {
            self.bands.members.context.mark(Mark::HeldBehindBypass);
        }
        is_behind || judged.is_unwritten()
    }

    fn hold(&mut self, held: Held) {
        self.touched.extend(held.judged.request.touches());
        self.held.push_back(held);
    }

    /// Hands the commit back if it can enter the WAL now.
    pub fn offer(&mut self, judged: Judged) -> Option<Judged> {
        if !self.must_wait(&judged) {
            return Some(judged);
        }
        self.next_number += 1;
        self.hold(Held {
            number: self.next_number,
            judged,
            is_writing: false,
            has_failed_before: false,
        });
        None
    }

    /// Starts the writes that are next. A failed write has used up space, so its next try starts
    /// only if the store still `has_space`. Says whether any started.
    pub fn start_writes(&mut self, has_space: impl Fn() -> bool) -> bool {
        let (tracks, before) = (self.bands.tracks(), self.writes.len());
        let free = (WRITES_PER_TRACK * tracks).saturating_sub(before);
        let waiting =
            self.held.iter_mut().filter(|held| held.judged.is_unwritten() && !held.is_writing);
        for held in waiting.take(free) {
            if held.has_failed_before && !has_space() {
                held.judged.outcome = Err(Error::Full);
                self.has_news = true;
                continue;
            }
            held.is_writing = true;
            let (bands, number) = (self.bands.clone(), held.number);
            let entries: Vec<Bytes> =
                held.judged.request.entries().map(|entry| entry.data.clone()).collect();
            let content = Content::Fresh(held.judged.request.entry_bytes() as u64);
            let catalog = self.catalog.borrow();
            let log = held.judged.request.changes.iter().find_map(|change| match change {
                Change::Append { ticket, .. } => catalog.logs.get(ticket.lane.id),
                _ => None,
            });
            let class = log.map(|log| log.class(bands.members.clock.now())).unwrap_or_default();
            // One write at a time needs no more bands than one.
            let track = if self.writes.is_empty() { 0 } else { number as usize % tracks };
            let write = async move {
                let parts = entries.iter().map(|data| &data[..]);
                (
                    number,
                    bands.write(Purpose { kind: Kind::Bypass, class, track }, parts, content).await,
                )
            };
            self.writes.push(write.boxed_local());
        }
        self.writes.len() > before
    }

    /// Drives the writes. Says whether any ended.
    pub fn poll_writes(&mut self, cx: &mut Context<'_>) -> bool {
        let mut any = false;
        while self.is_writing()
            && let Poll::Ready(Some((number, written))) = self.writes.poll_next_unpin(cx)
        {
            let position = self.held.partition_point(|held| held.number < number);
            let held = &mut self.held[position];
            held.is_writing = false;
            match written {
                Err(Error::Unwritable(_)) => {
                    self.bands.members.context.mark(Mark::BypassRetried);
                    held.has_failed_before = true;
                }
                written => held.judged.outcome = written.map(Some),
            }
            (any, self.has_news) = (true, true);
        }
        any
    }

    /// Lets go of the commits that need wait no longer, in order.
    pub fn take_ready(&mut self) -> Vec<Judged> {
        let mut ready = Vec::new();
        if std::mem::take(&mut self.has_news) {
            self.touched.clear();
            for held in std::mem::take(&mut self.held) {
                if self.must_wait(&held.judged) { self.hold(held) } else { ready.push(held.judged) }
            }
        }
        ready
    }

    /// Lets go of all commits. No write may be under way.
    pub fn take_all(&mut self) -> Vec<Judged> {
        assert!(!self.is_writing(), "a bypass write must be waited for");
        self.touched.clear();
        self.held.drain(..).map(|held| held.judged).collect()
    }
}
