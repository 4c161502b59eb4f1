//! A cursor over a log, which fetches the next batches while the caller works on this one.

use std::{collections::VecDeque, fmt, rc::Rc, sync::Arc};

use futures_channel::oneshot;

use super::{Link, link::Reply};
use crate::{
    Error, Result,
    commit::Lane,
    format::{Entry, Offset, TimeRange},
    mark::Mark,
    read::{Batch, Want},
    store::Parts,
};

/// A lone read fetches one chunk; a scan fetches four times more each time, from this on.
const FIRST_AHEAD_BYTES: usize = 256 << 10;
/// After this many batches it keeps two on their way, so that the disks read one while the other is
/// verified.
const OVERLAP_AFTER_BATCHES: usize = 4;

/// Reads a log's entries in order. Made by [`Log::read`](crate::Log::read).
///
/// Entries are whole: the first may begin before the offset asked for, or before the log's start.
/// It reads ahead, so it may return a few entries that were trimmed after it fetched them.
pub struct Reader {
    link: Arc<Link>,
    lane: Arc<Lane>,
    start: Option<Offset>,
    /// Where the next batch begins. `None` is the log's start.
    next: Option<Offset>,
    end: Offset,
    /// The log's end when the first batch was read.
    log_end: Option<Offset>,
    times: TimeRange,
    follows: bool,
    is_done: bool,
    batches: usize,
    entries: std::vec::IntoIter<Entry>,
    /// In order. Each after the first starts where the one before it planned to end.
    fetching: VecDeque<Reply<Option<Fetched>>>,
    /// Of the last of those.
    planned_end: Option<oneshot::Receiver<Offset>>,
}

struct Fetched {
    start: Offset,
    batch: Batch,
    /// Whether the log may once have gone on past its end.
    is_tail_lost: bool,
}

async fn fetch(
    parts: Rc<Parts>,
    lane: Arc<Lane>,
    from: Option<Offset>,
    mut want: Want,
    follows: bool,
    plan: oneshot::Sender<Offset>,
) -> Result<Fetched> {
    let mut plan = Some(plan);
    let mut on_plan = |end| _ = plan.take().map(|plan| plan.send(end));
    let log_start = || parts.catalog.borrow().logs.get(lane.id).map(|log| log.start);
    loop {
        let start = from.or_else(log_start).unwrap_or_default();
        want.offsets.start = start;
        let batch = parts.reads.batch(want.clone(), &lane.name, &mut on_plan).await;
        let known_end = match &batch {
            Ok(batch) if batch.log_end == start && start < want.offsets.end => Some(start),
            Err(Error::PastEnd { end, .. }) => Some(*end),
            Err(Error::Trimmed { .. }) if from.is_none() => continue,
            _ => None,
        };
        let lost_tail = parts.condition.lost_tail.as_ref();
        if let (Some(end), Some(cause)) = (known_end, lost_tail) {
            return Err(Error::TailLost { log: lane.name.clone(), end, cause: cause.clone() });
        }
        let batch = batch?;
        if !(follows && known_end.is_some()) {
            return Ok(Fetched { start, batch, is_tail_lost: lost_tail.is_some() });
        }
        // An empty batch is found without waiting, so no append can have come in between.
        let change = parts.catalog.borrow_mut().logs.edit(lane.id, |log| log.next_change());
        let _ = change.expect("just read").await;
    }
}

impl Reader {
    pub(super) fn new(
        link: Arc<Link>,
        lane: Arc<Lane>,
        start: Option<Offset>,
        end: Offset,
    ) -> Self {
        Self {
            link,
            lane,
            start,
            next: start,
            end,
            log_end: None,
            times: TimeRange::ALL,
            follows: false,
            is_done: false,
            batches: 0,
            entries: Vec::new().into_iter(),
            fetching: VecDeque::new(),
            planned_end: None,
        }
    }

    /// Waits at the log's end for more entries, instead of ending there.
    pub fn follow(self) -> Self {
        Self { follows: true, is_done: false, ..self }
    }

    /// Skips the entries whose event times lie wholly outside `times`, mostly without reading them.
    pub fn times(self, times: TimeRange) -> Self {
        Self { times, ..self }
    }

    /// The offset that it began at: the one asked for, or else the log's start, once that is known.
    pub fn start(&self) -> Option<Offset> {
        self.start
    }

    /// The next entry, or `None` at the end. Dropping the future loses nothing.
    ///
    /// After an error it stays where it was, and the next call tries again. To get past
    /// [`Error::Lost`] or [`Error::Skipped`], read anew from the end of the offsets that it names.
    pub async fn next(&mut self) -> Result<Option<Entry>> {
        loop {
            if let Some(entry) = self.entries.next() {
                return Ok(Some(entry));
            }
            if self.is_done {
                return Ok(None);
            }
            if self.fetching.is_empty() {
                self.request();
            }
            match (&mut self.fetching[0]).await {
                Ok(Some(fetched)) if self.next.is_none_or(|next| next == fetched.start) => {
                    self.fetching.pop_front();
                    self.accept(fetched);
                }
                // The plan before it fell through.
                outcome => {
                    self.fetching.clear();
                    outcome?;
                }
            }
        }
    }

    /// The next entry, if it has been fetched already. When there is none, a caller that buffers
    /// its output can flush it before waiting in [`Reader::next`].
    pub fn next_fetched(&mut self) -> Option<Entry> {
        self.entries.next()
    }

    pub(super) async fn once(mut self, bytes: usize) -> Result<Vec<Entry>> {
        self.request_bytes(bytes);
        Ok((&mut self.fetching[0]).await?.map_or_else(Vec::new, |fetched| fetched.batch.entries))
    }

    fn accept(&mut self, Fetched { start, batch, is_tail_lost }: Fetched) {
        self.start.get_or_insert(start);
        if !self.follows && !is_tail_lost {
            self.log_end.get_or_insert(batch.log_end);
        }
        self.next = Some(batch.next);
        self.entries = batch.entries.into_iter();
        self.is_done = batch.next >= self.stop();
        self.batches += 1;
        let ahead = match self.batches {
            _ if self.is_done => 0,
            1 => 0,
            ..OVERLAP_AFTER_BATCHES => 1,
            _ => 2,
        };
        self.fetching.truncate(ahead);
        while self.fetching.len() < ahead {
            self.request();
        }
    }

    fn stop(&self) -> Offset {
        self.log_end.filter(|_| !self.follows).map_or(self.end, |log_end| log_end.min(self.end))
    }

    fn request(&mut self) {
        let growth =
            |batches| FIRST_AHEAD_BYTES << (2 * usize::min(batches, OVERLAP_AFTER_BATCHES));
        self.request_bytes(self.batches.checked_sub(1).map_or(0, growth));
    }

    fn request_bytes(&mut self, ahead_bytes: usize) {
        let (log, offsets) = (self.lane.id, Offset(0)..self.stop());
        let want = Want { log, offsets, times: self.times, ahead_bytes, is_blob: false };
        let (lane, from, follows) = (self.lane.clone(), self.next, self.follows);
        let (plan, planned_end) = oneshot::channel();
        let after = self.planned_end.replace(planned_end).filter(|_| !self.fetching.is_empty());
        self.fetching.push_back(self.link.run(async move |parts| {
            let Some(after) = after else {
                return fetch(parts, lane, from, want, follows, plan).await.map(Some);
            };
            let Ok(from) = after.await else { return Ok(None) };
            parts.bands.members.context.mark(Mark::ReadsOverlapped);
            // An error counts only when it is met from where the reader really is.
            Ok(fetch(parts, lane, Some(from), want, false, plan).await.ok())
        }));
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("log", &self.lane.name).finish_non_exhaustive()
    }
}
