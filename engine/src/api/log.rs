//! The handle of a log.

use std::{
    fmt,
    ops::{Range, RangeBounds},
    sync::Arc,
};

use smallvec::smallvec;

use super::{Link, Pending, Reader, Watch};
use crate::{
    Error, Result, catalog,
    commit::{Change, Lane, Ticket},
    format::{Entry, LogId, NewEntry, Offset, Retention, Role, TimeRange, Timestamp},
};

/// A log's name and extent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogInfo {
    /// Its name.
    pub name: String,
    /// The first offset that has not been trimmed.
    pub start: Offset,
    /// The offset after its last durable record.
    pub end: Offset,
    /// The length of its entries. Trimmed entries drop out a chunk at a time, by the next flush.
    pub bytes: u64,
    /// When its entries expire.
    pub retention: Retention,
}

impl LogInfo {
    pub(super) fn of(log: &catalog::Log) -> Self {
        Self {
            name: log.name.clone(),
            start: log.start,
            end: log.end,
            bytes: log.held_bytes(),
            retention: log.retention.into(),
        }
    }
}

/// A run of a log's entries. In the first segment, the figures may count trimmed entries too.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Segment {
    /// The offsets of its records.
    pub offsets: Range<Offset>,
    /// Whether it takes no more entries.
    pub is_sealed: bool,
    /// The length of its entries.
    pub bytes: u64,
    /// The event times of its entries.
    pub times: TimeRange,
    /// The latest arrival time among them.
    pub arrived: Timestamp,
}

/// A named, append-only sequence of entries.
///
/// The handle stays with the log that it was opened on: after a deletion it fails with
/// [`Error::NoSuchLog`], even if the name is used again.
#[derive(Clone)]
pub struct Log {
    pub(super) link: Arc<Link>,
    pub(super) lane: Arc<Lane>,
}

impl Log {
    pub(super) fn new(link: Arc<Link>, id: LogId, name: &str) -> Self {
        Self { link, lane: Lane::new(id, Role::Log, name.to_owned()) }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.lane.name
    }

    /// A number that no other log of its store has had or will have, whatever its name.
    pub fn number(&self) -> u64 {
        self.lane.id.0
    }

    /// Appends an entry, and gives the offset of its first record once it is durable.
    ///
    /// The entry takes its place in the order now, so many can be in flight. If one fails, those
    /// sent after it through this handle or its clones fail too, with [`Error::Aborted`], until
    /// one of those futures has given its error or been dropped. So a caller that sends and awaits
    /// in one place leaves no gap. Where another thread does the awaiting, or nobody does, use
    /// [`Log::append_at`], which needs no such timing.
    pub fn append(&self, entry: impl Into<NewEntry>) -> Pending<Offset> {
        self.link.submit(smallvec![self.appending(entry, None)], |outputs| Offset(outputs[0]))
    }

    /// Appends an entry if the log then ends at `expected_end`, counting appends in flight. Else
    /// fails with [`Error::EndMismatch`]. This makes a retry safe when the outcome is unknown.
    pub fn append_at(&self, expected_end: Offset, entry: impl Into<NewEntry>) -> Pending<Offset> {
        let append = self.appending(entry, Some(expected_end));
        self.link.submit(smallvec![append], |outputs| Offset(outputs[0]))
    }

    pub(super) fn appending(
        &self,
        entry: impl Into<NewEntry>,
        expected_end: Option<Offset>,
    ) -> Change {
        Change::Append {
            ticket: Ticket::new(self.lane.clone()),
            entry: entry.into(),
            expected_end,
            chunk: None,
        }
    }

    /// Reads the entries that hold `offsets`. With no start, it begins where the log does. It ends
    /// with the range, or where the log ended when the first entry was asked for.
    pub fn read(&self, offsets: impl RangeBounds<Offset>) -> Reader {
        let (start, end) = super::half_open(offsets, |offset| offset.0);
        let (start, end) = (start.map(Offset), Offset(end.unwrap_or(u64::MAX)));
        Reader::new(self.link.clone(), self.lane.clone(), start, end)
    }

    /// The first of the entries that hold `offsets`: about `bytes` of them and at most a few MiB, but
    /// at least one if there is any. Unlike a [`Reader`] it fetches nothing ahead, which suits a
    /// caller that shares its memory among many logs.
    pub async fn read_once(&self, offsets: Range<Offset>, bytes: usize) -> Result<Vec<Entry>> {
        self.read(offsets).once(bytes).await
    }

    /// The first offset, from the log's start on, of an entry with an event time at or after
    /// `time`. A scan would find the same one, whatever order the times are in.
    pub async fn seek_time(&self, time: Timestamp) -> Result<Option<Offset>> {
        let times = TimeRange { min: time, ..TimeRange::ALL };
        let mut reader = self.read(..).times(times);
        loop {
            match reader.next().await {
                Err(Error::Skipped { offsets, .. }) => {
                    reader = self.read(offsets.end..).times(times)
                }
                found => {
                    return Ok(found?.map(|it| it.offset.max(reader.start().unwrap_or_default())));
                }
            }
        }
    }

    async fn inspect<T: Send + 'static>(&self, look: fn(&mut catalog::Log) -> T) -> Result<T> {
        let lane = self.lane.clone();
        let reply = self.link.look(move |parts| {
            let look = |log: &mut catalog::Log| (log.role == Role::Log).then(|| look(log));
            let seen = parts.catalog.borrow_mut().logs.edit(lane.id, look);
            seen.flatten().ok_or_else(|| Error::NoSuchLog(lane.name.clone()))
        });
        reply.await
    }

    /// Follows where it starts and ends. Unlike [`Log::info`], a look at that costs the engine nothing.
    pub async fn watch(&self) -> Result<Watch> {
        Ok(Watch { lane: self.lane.clone(), bounds: self.inspect(catalog::Log::bounds).await? })
    }

    /// Where it starts and ends.
    pub async fn info(&self) -> Result<LogInfo> {
        self.inspect(|log| LogInfo::of(log)).await
    }

    /// Lists the segments that hold records, in order. Only the last can be open.
    pub async fn segments(&self) -> Result<Vec<Segment>> {
        self.inspect(|log| {
            let segments = log.segments().into_iter().map(|(offsets, is_sealed, summary)| {
                let (times, arrived) = (summary.times(), Timestamp(summary.arrived));
                Segment { offsets, is_sealed, bytes: summary.bytes, times, arrived }
            });
            segments.collect()
        })
        .await
    }

    /// Seals the open segment, if it holds records. A segment also seals itself at
    /// [`Layout::segment_bytes`](crate::Layout::segment_bytes).
    pub fn seal(&self) -> Pending<()> {
        self.link.submit(smallvec![Change::Seal(self.lane.clone())], drop)
    }

    /// Gives up the records before `before`, for good. It works on a full store.
    pub fn trim(&self, before: Offset) -> Pending<()> {
        self.link.submit(smallvec![Change::Trim(self.lane.clone(), before)], drop)
    }

    /// Sets when its entries are trimmed without being asked. It works on a full store.
    pub fn retain(&self, retention: Retention) -> Pending<()> {
        self.link.submit(smallvec![Change::Retain(self.lane.clone(), retention.into())], drop)
    }

    /// Moves its end up to `end`, unless it is there already, and seals the open segment. Reading the
    /// offsets in between gives [`Error::Skipped`].
    pub fn skip_to(&self, end: Offset) -> Pending<()> {
        self.link.submit(smallvec![Change::Skip(self.lane.clone(), end)], drop)
    }

    /// Deletes the log. It works on a full store.
    pub fn delete(&self) -> Pending<()> {
        self.link.submit(smallvec![Change::DeleteLog(self.lane.clone())], drop)
    }
}

impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Log").field(&self.name()).finish()
    }
}
