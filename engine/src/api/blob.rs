//! Blobs: logs underneath, whose offsets count bytes.

use std::{collections::VecDeque, fmt, ops::RangeBounds, sync::Arc};

use bytes::{Bytes, BytesMut};
use smallvec::smallvec;

use super::{Commit, Link, Pending};
use crate::{
    Error, Result,
    commit::{Change, Lane, Ticket},
    format::{Entry, LogId, NewEntry, Offset, Role, TimeRange},
    limits::MAX_ENTRY_BYTES,
    mark::Mark,
    read::Want,
    store::Inbox,
};

const WRITES_IN_FLIGHT: usize = 3;

/// A blob's name and length.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlobInfo {
    /// Its name.
    pub name: String,
    /// Its length.
    pub bytes: u64,
}

/// The appends that put `data` at `start` in a staged blob.
pub(super) fn appends(
    lane: &Arc<Lane>,
    mut start: Offset,
    mut data: Bytes,
) -> impl Iterator<Item = Change> + use<> {
    let lane = lane.clone();
    std::iter::from_fn(move || {
        let part =
            Some(data.split_to(data.len().min(MAX_ENTRY_BYTES))).filter(|part| !part.is_empty())?;
        let (expected_end, records) = (Some(start), part.len() as u32);
        start = start + records.into();
        let entry = NewEntry::new(part).records(records);
        Some(Change::Append { ticket: Ticket::new(lane.clone()), entry, expected_end, chunk: None })
    })
}

/// Writes a blob as a stream. Nobody sees the blob until it is finished, and it is discarded if
/// this is dropped, the store stops taking writes, or the process ends first.
pub struct BlobWriter {
    link: Arc<Link>,
    lane: Arc<Lane>,
    is_staged: bool,
    sent: Offset,
    unsent: BytesMut,
    in_flight: VecDeque<Pending<()>>,
    failure: Option<Error>,
}

impl BlobWriter {
    pub(super) fn new(link: Arc<Link>) -> Self {
        Self {
            lane: Lane::new(link.inbox.new_log_id(), Role::Staged, "an unfinished blob".to_owned()),
            link,
            is_staged: false,
            sent: Offset(0),
            unsent: BytesMut::new(),
            in_flight: VecDeque::new(),
            failure: None,
        }
    }

    /// Adds bytes to the blob, waiting while too many are on their way to the disks.
    ///
    /// After an error, or if this future is dropped early, the blob can no longer be finished.
    pub async fn write(&mut self, mut data: &[u8]) -> Result<()> {
        let cut_short = Error::Invalid("a write to this blob was cut short; start anew".to_owned());
        if let Some(failure) = self.failure.replace(cut_short) {
            self.failure = Some(failure.clone());
            return Err(failure);
        }
        // Parts of this length skip the SSDs.
        let part_bytes = self.link.bypass_bytes.max(stripelog_ec::block::BLOCK_BYTES);
        while !data.is_empty() {
            let room = data.len().min(part_bytes - self.unsent.len());
            self.unsent.extend_from_slice(data.split_off(..room).expect("within the data"));
            if self.unsent.len() == part_bytes {
                let changes = self.take_unsent().into();
                self.in_flight.push_back(self.link.submit(changes, drop));
                self.settle(WRITES_IN_FLIGHT - 1).await?;
            }
        }
        self.failure = None;
        Ok(())
    }

    async fn settle(&mut self, keep_in_flight: usize) -> Result<()> {
        while self.in_flight.len() > keep_in_flight {
            let written = self.in_flight.pop_front().expect("just counted").await;
            written.inspect_err(|error| self.failure = Some(error.clone()))?;
        }
        Ok(())
    }

    fn take_unsent(&mut self) -> Vec<Change> {
        let stage = (!std::mem::replace(&mut self.is_staged, true))
            .then_some(Change::StageBlob(self.lane.id));
        let data = std::mem::take(&mut self.unsent).freeze();
        let start = self.sent;
        self.sent = start + data.len() as u64;
        stage.into_iter().chain(appends(&self.lane, start, data)).collect()
    }

    /// The store that it writes to, and the changes that finish it.
    pub(super) fn finishing(&mut self, name: &str) -> (Arc<Link>, Vec<Change>) {
        let mut changes = self.take_unsent();
        changes.push(match self.failure.clone() {
            Some(failure) if !failure.is_outcome_unknown() => Change::Fail(Box::new(failure)),
            Some(_) => Change::Fail(Box::new(Error::Aborted(name.to_owned()))),
            None => Change::NameBlob { id: self.lane.id, name: name.to_owned(), len: self.sent.0 },
        });
        (self.link.clone(), changes)
    }

    /// Names the blob, and returns once it is durable. [`Commit::finish_blob`] does the same as
    /// part of a larger commit.
    pub async fn finish(mut self, name: &str) -> Result<()> {
        // A failure is kept, and comes back from the commit.
        let _ = self.settle(0).await;
        Commit::new(self.link.clone()).finish_blob(name, self).submit_as(drop).await
    }
}

impl Drop for BlobWriter {
    fn drop(&mut self) {
        if self.is_staged {
            drop(self.link.submit(smallvec![Change::DiscardBlob(self.lane.id)], drop));
        }
    }
}

/// Keeps a blob's space from being reclaimed. It is made on the engine's thread, so that it is let
/// go even if the caller has gone.
struct Hold {
    inbox: Arc<Inbox>,
    id: LogId,
    name: String,
    len: u64,
}

impl Drop for Hold {
    fn drop(&mut self) {
        let id = self.id;
        self.inbox.ask(Box::new(move |parts| {
            if parts.catalog.borrow_mut().let_go(id) {
                parts.bands.members.context.mark(Mark::ReclaimDeferredByHandle);
            }
            None
        }));
    }
}

/// Whether `entries` are a run of a blob's bytes that includes the one at `offset`.
fn hold_bytes_from(entries: &[Entry], offset: Offset) -> bool {
    entries.first().is_some_and(|first| first.offsets().contains(&offset))
        && entries.is_sorted_by(|left, right| left.end() == right.offset)
        && entries.iter().all(|entry| entry.data.len() == entry.records as usize)
}

/// An immutable array of bytes. It stays readable through this handle after it is deleted.
#[derive(Clone)]
pub struct Blob {
    hold: Arc<Hold>,
    link: Arc<Link>,
}

impl Blob {
    pub(super) async fn open(link: Arc<Link>, name: &str) -> Result<Self> {
        let (inbox, name) = (link.inbox.clone(), name.to_owned());
        let hold = link.look(move |parts| {
            let mut catalog = parts.catalog.borrow_mut();
            let id = catalog.logs.named(Role::Blob, &name);
            let id = id.ok_or_else(|| Error::NoSuchBlob(name.clone()))?;
            catalog.hold(id);
            let len = catalog.logs.get(id).expect("just found").end.0;
            Ok(Hold { inbox, id, name, len })
        });
        Ok(Self { hold: Arc::new(hold.await?), link })
    }

    /// The name that it was opened by.
    pub fn name(&self) -> &str {
        &self.hold.name
    }

    /// Its length in bytes.
    pub fn len(&self) -> u64 {
        self.hold.len
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Reads a range of its bytes. A range past its end fails with [`Error::PastEnd`].
    pub async fn read(&self, range: impl RangeBounds<u64>) -> Result<Bytes> {
        let (start, end) = super::half_open(range, |at| at);
        let offsets = start.unwrap_or(0)..end.unwrap_or(self.len());
        if let Some(&offset) = [offsets.start, offsets.end].iter().find(|&&at| at > self.len()) {
            let (offset, end) = (Offset(offset), Offset(self.len()));
            return Err(Error::PastEnd { log: self.name().to_owned(), offset, end });
        }
        let len = offsets.end.saturating_sub(offsets.start) as usize;
        let mut joined = BytesMut::new();
        while joined.len() < len {
            let from = offsets.start + joined.len() as u64;
            let (hold, offsets) = (self.hold.clone(), Offset(from)..Offset(offsets.end));
            let want = Want {
                log: hold.id,
                offsets,
                times: TimeRange::ALL,
                ahead_bytes: len,
                is_blob: true,
            };
            let batch =
                self.link.run(async move |parts| parts.reads.batch(want, &hold.name, drop).await);
            let entries = batch.await?.entries;
            if !hold_bytes_from(&entries, Offset(from)) {
                let (log, cause) = (self.name().to_owned(), "malformed blob".to_owned());
                return Err(Error::Lost { log, offsets: Offset(from)..Offset(self.len()), cause });
            }
            for entry in entries {
                let part = entry.data.slice(from.saturating_sub(entry.offset.0) as usize..);
                let part = part.slice(..part.len().min(len - joined.len()));
                if part.len() == len {
                    return Ok(part);
                }
                // The length may be a blob's own, which is only as good as the disk that gave it.
                joined.reserve(len.min(MAX_ENTRY_BYTES).saturating_sub(joined.len()));
                joined.extend_from_slice(&part);
            }
        }
        Ok(joined.freeze())
    }
}

impl fmt::Debug for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Blob").field(&self.name()).finish()
    }
}

impl fmt::Debug for BlobWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlobWriter").finish_non_exhaustive()
    }
}
