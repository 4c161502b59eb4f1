//! Builds a commit of several changes.

use std::{fmt, sync::Arc};

use bytes::Bytes;

use super::{BlobWriter, Link, Log, Pending, blob};
use crate::{
    Error, Result,
    commit::{Change, Changes, Lane, Outputs, Ticket},
    format::{Entry, KeyChange, NewEntry, Offset, Retention, Role, encode_chunk},
};

/// Changes to logs, keys and blobs that take effect together or not at all, in the order given.
///
/// It takes its place among other commits when it is [submitted](Commit::submit) or awaited, and
/// gives the offset of each of its appends.
#[must_use = "a commit does nothing until it is submitted or awaited"]
pub struct Commit {
    link: Arc<Link>,
    changes: Changes,
    /// Dropped after submission, which discards those of their blobs that did not get a name.
    writers: Vec<BlobWriter>,
}

fn key_change(key: &[u8], value: Option<&[u8]>) -> KeyChange {
    KeyChange { key: Bytes::copy_from_slice(key), value: value.map(Bytes::copy_from_slice) }
}

impl Commit {
    pub(super) fn new(link: Arc<Link>) -> Self {
        Self { link, changes: Changes::new(), writers: Vec::new() }
    }

    fn with(mut self, change: Change) -> Self {
        self.changes.push(change);
        self
    }

    fn with_own(self, owner: &Arc<Link>, change: Change) -> Self {
        if Arc::ptr_eq(owner, &self.link) {
            return self.with(change);
        }
        let problem = "a commit cannot use a handle from another store, or from an earlier opening";
        self.with(Change::Fail(Box::new(Error::Invalid(problem.to_owned()))))
    }

    /// As [`Store::create_log`](crate::Store::create_log). Later changes of this commit can use the log; if
    /// the commit fails, there is no such log.
    pub fn create_log(self, name: &str) -> (Self, Log) {
        let id = self.link.inbox.new_log_id();
        let log = Log::new(self.link.clone(), id, name);
        (self.with(Change::CreateLog { id, name: name.to_owned(), may_exist: false }), log)
    }

    /// As [`Log::append`].
    pub fn append(self, log: &Log, entry: impl Into<NewEntry>) -> Self {
        self.with_own(&log.link, log.appending(entry, None))
    }

    /// As [`Log::append_at`].
    pub fn append_at(self, log: &Log, expected_end: Offset, entry: impl Into<NewEntry>) -> Self {
        self.with_own(&log.link, log.appending(entry, Some(expected_end)))
    }

    /// Appends entries as they were read elsewhere, with their offsets and all their times. The log
    /// must end where the first starts, and each must follow the one before.
    ///
    /// The commit goes straight to the HDDs, however short, so make it a few stripes long. It gives an
    /// offset for each chunk that the entries are packed in.
    pub fn copy_entries(mut self, log: &Log, mut entries: &[Entry]) -> Self {
        let is_valid = |entry: &Entry| entry.records > 0 && entry.times.min <= entry.times.max;
        if !(entries.iter().all(is_valid)
            && entries.is_sorted_by(|it, next| it.end() == next.offset))
        {
            let problem = "entries to copy must each hold a record, have their times in order, and follow each other";
            return self.with(Change::Fail(Box::new(Error::Invalid(problem.to_owned()))));
        }
        while !entries.is_empty() {
            let (piece, bytes, rest) = encode_chunk(entries, self.link.chunk_bytes);
            let append = Change::Append {
                ticket: Ticket::new(log.lane.clone()),
                entry: NewEntry::new(bytes).records(piece.records as u32),
                expected_end: Some(piece.start()),
                chunk: Some(Box::new(piece)),
            };
            (self, entries) = (self.with_own(&log.link, append), rest);
        }
        self
    }

    /// As [`Log::skip_to`].
    pub fn skip_to(self, log: &Log, end: Offset) -> Self {
        self.with_own(&log.link, Change::Skip(log.lane.clone(), end))
    }

    /// As [`Log::retain`].
    pub fn retain(self, log: &Log, retention: Retention) -> Self {
        self.with_own(&log.link, Change::Retain(log.lane.clone(), retention.into()))
    }

    /// As [`Log::seal`].
    pub fn seal(self, log: &Log) -> Self {
        self.with_own(&log.link, Change::Seal(log.lane.clone()))
    }

    /// As [`Log::trim`].
    pub fn trim(self, log: &Log, before: Offset) -> Self {
        self.with_own(&log.link, Change::Trim(log.lane.clone(), before))
    }

    /// As [`Log::delete`].
    pub fn delete_log(self, log: &Log) -> Self {
        self.with_own(&log.link, Change::DeleteLog(log.lane.clone()))
    }

    /// Sets a key.
    pub fn put_key(self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        self.with(Change::SetKey(key_change(key.as_ref(), Some(value.as_ref()))))
    }

    /// Deletes a key, if it exists.
    pub fn delete_key(self, key: impl AsRef<[u8]>) -> Self {
        self.with(Change::SetKey(key_change(key.as_ref(), None)))
    }

    /// Fails the commit with [`Error::KeyMismatch`] unless the key has
    /// this value, where `None` stands for an absent key.
    pub fn expect_key(self, key: impl AsRef<[u8]>, value: Option<&[u8]>) -> Self {
        self.with(Change::ExpectKey(key_change(key.as_ref(), value)))
    }

    /// Fails the commit with [`Error::NoSuchLog`] if the log has been deleted, even if another has
    /// its name now.
    pub fn expect_log(self, log: &Log) -> Self {
        self.skip_to(log, Offset(0))
    }

    /// Stores a blob that is all in memory.
    pub fn put_blob(mut self, name: &str, data: impl Into<Bytes>) -> Self {
        let (id, data) = (self.link.inbox.new_log_id(), data.into());
        let len = data.len() as u64;
        self.changes.push(Change::StageBlob(id));
        self.changes.extend(blob::appends(
            &Lane::new(id, Role::Staged, name.to_owned()),
            Offset(0),
            data,
        ));
        self.with(Change::NameBlob { id, name: name.to_owned(), len })
    }

    /// Gives a name to what `writer` wrote. If the commit fails, the blob is discarded.
    pub fn finish_blob(mut self, name: &str, mut writer: BlobWriter) -> Self {
        let (owner, changes) = writer.finishing(name);
        self.writers.push(writer);
        changes.into_iter().fold(self, |commit, change| commit.with_own(&owner, change))
    }

    /// Deletes a blob, or fails the commit with [`Error::NoSuchBlob`].
    pub fn delete_blob(self, name: &str) -> Self {
        self.with(Change::DeleteBlob(name.to_owned()))
    }

    /// Gives the commit its place in the order, without waiting for it.
    pub fn submit(self) -> Pending<Vec<Offset>> {
        self.submit_as(|outputs| outputs.into_iter().map(Offset).collect())
    }

    pub(super) fn submit_as<T>(self, convert: fn(Outputs) -> T) -> Pending<T> {
        self.link.submit(self.changes, convert)
    }
}

impl IntoFuture for Commit {
    type Output = Result<Vec<Offset>>;
    type IntoFuture = Pending<Vec<Offset>>;

    fn into_future(self) -> Self::IntoFuture {
        self.submit()
    }
}

impl fmt::Debug for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Commit").field("changes", &self.changes.len()).finish_non_exhaustive()
    }
}
