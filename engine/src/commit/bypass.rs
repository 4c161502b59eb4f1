//! Writes the entries of large commits straight to bands, and holds back what must follow them.
//! The commits of a backlog share their stripes and one flush of the disks.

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
    space::{Allocation, Class, Purpose},
};

/// One is encoded while the other is flushed.
const WRITES_PER_TRACK: usize = 2;
/// Further commits join a write until it is this long.
const STRIPES_GATHERED: usize = 2;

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

impl Held {
    fn is_due(&self) -> bool {
        self.judged.is_unwritten() && !self.is_writing
    }
}

/// The commits of one write.
#[derive(Default)]
struct Gathered {
    numbers: Vec<u64>,
    entries: Vec<Bytes>,
    bytes: usize,
    class: Class,
}

pub(super) struct Bypass {
    bands: Rc<Bands>,
    catalog: Rc<RefCell<Catalog>>,
    /// In the order of submission.
    held: VecDeque<Held>,
    next_number: u64,
    /// What the held commits touch.
    touched: FxHashSet<u64>,
    /// Each gives the numbers of its commits.
    writes: FuturesUnordered<LocalBoxFuture<'static, (Vec<u64>, Result<Allocation>)>>,
    /// The entries' length in the commits that are still to be written, or are being written.
    unwritten_bytes: usize,
    last_track: usize,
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
            unwritten_bytes: 0,
            last_track: 0,
            has_news: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn is_writing(&self) -> bool {
        !self.writes.is_empty()
    }

    pub fn unwritten_bytes(&self) -> usize {
        self.unwritten_bytes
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
        if judged.is_unwritten() {
            self.unwritten_bytes += judged.request.entry_bytes();
        }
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
        for position in 0..self.held.len() {
            let held = &self.held[position];
            if held.has_failed_before && held.is_due() && !has_space() {
                self.settle(position, Err(Error::Full));
            }
        }
        let (tracks, before) = (self.bands.tracks(), self.writes.len());
        while self.writes.len() < WRITES_PER_TRACK * tracks
            && let Some(Gathered { numbers, entries, bytes, class }) = self.gather()
        {
            // One write at a time needs no more bands than one.
            self.last_track =
                if self.writes.is_empty() { 0 } else { (self.last_track + 1) % tracks };
            let purpose = Purpose { kind: Kind::Bypass, class, track: self.last_track };
            let bands = self.bands.clone();
            let write = async move {
                let parts = entries.iter().map(|data| &data[..]);
                (numbers, bands.write(purpose, parts, Content::Fresh(bytes as u64)).await)
            };
            self.writes.push(write.boxed_local());
        }
        self.writes.len() > before
    }

    /// Takes the first commit that is due, and those that can share its write.
    fn gather(&mut self) -> Option<Gathered> {
        let (catalog, now) = (self.catalog.borrow(), self.bands.members.clock.now());
        let mut gathered: Option<Gathered> = None;
        for held in self.held.iter_mut().filter(|held| held.is_due()) {
            let request = &held.judged.request;
            let log = request.changes.iter().find_map(|change| match change {
                Change::Append { ticket, .. } => catalog.logs.get(ticket.lane.id),
                _ => None,
            });
            let class = log.map(|log| log.class(now)).unwrap_or_default();
            let write = gathered.get_or_insert_with(|| Gathered { class, ..Gathered::default() });
            let shares_write = held.judged.reservation.shares_write;
            if !write.numbers.is_empty() {
                if !shares_write || write.class != class {
                    continue;
                }
                self.bands.members.context.mark(Mark::BypassShared);
            }
            held.is_writing = true;
            write.numbers.push(held.number);
            write.entries.extend(request.entries().map(|entry| entry.data.clone()));
            write.bytes += request.entry_bytes();
            if !shares_write || write.bytes >= STRIPES_GATHERED * self.bands.stripe_bytes() {
                break;
            }
        }
        gathered
    }

    fn settle(&mut self, position: usize, outcome: Result<Allocation>) {
        let judged = &mut self.held[position].judged;
        self.unwritten_bytes -= judged.request.entry_bytes();
        judged.outcome = outcome.map(Some);
        self.has_news = true;
    }

    /// Drives the writes. Says whether any ended.
    pub fn poll_writes(&mut self, cx: &mut Context<'_>) -> bool {
        let mut any = false;
        while self.is_writing()
            && let Poll::Ready(Some((numbers, written))) = self.writes.poll_next_unpin(cx)
        {
            let mut at = 0;
            for number in numbers {
                let position = self.held.partition_point(|held| held.number < number);
                let held = &mut self.held[position];
                held.is_writing = false;
                let share = at..at + held.judged.request.entry_bytes() as u64;
                at = share.end;
                match &written {
                    Err(Error::Unwritable(_)) => {
                        self.bands.members.context.mark(Mark::BypassRetried);
                        held.has_failed_before = true;
                    }
                    Err(error) => self.settle(position, Err(error.clone())),
                    Ok(allocation) => self.settle(position, Ok(allocation.share(share))),
                }
            }
            any = true;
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
        self.unwritten_bytes = 0;
        self.held.drain(..).map(|held| held.judged).collect()
    }
}
