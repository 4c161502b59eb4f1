//! What can go wrong, and what it means for a write.

use std::ops::Range;

use bytes::Bytes;
use bytesize::ByteSize;

use crate::format::{Malformed, Offset};

/// The result of a call to the store.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
///
/// A failed commit was **not written**, in any part, unless [`Error::is_outcome_unknown`].
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are named in each message")]
pub enum Error {
    /// A name, entry, key, option or layout breaks a rule, which the text gives.
    #[error("{0}")]
    Invalid(String),
    /// Something is past one of the [`limits`](crate::limits).
    #[error("{what} of {size} is past the limit of {limit}; split it")]
    TooLarge { what: &'static str, size: ByteSize, limit: ByteSize },

    /// The log was never made, or has been deleted.
    #[error("there is no log named {0:?}")]
    NoSuchLog(String),
    /// A log of that name exists already.
    #[error("a log named {0:?} exists already")]
    LogExists(String),
    /// The blob was never written, or has been deleted.
    #[error("there is no blob named {0:?}")]
    NoSuchBlob(String),
    /// A blob of that name exists already.
    #[error("a blob named {0:?} exists already; delete it first, in the same commit if need be")]
    BlobExists(String),
    /// The offset is before the log's start.
    #[error("offset {offset} of {log:?} has been trimmed; it now starts at {start}")]
    Trimmed { log: String, offset: Offset, start: Offset },
    /// The offset is after the end of the log or blob.
    #[error("offset {offset} is past the end of {log:?}; use one up to {end}")]
    PastEnd { log: String, offset: Offset, end: Offset },
    /// A conditional append found the log at another end.
    #[error("{log:?} ends at {actual}, not at {expected} as the append required")]
    EndMismatch { log: String, expected: Offset, actual: Offset },
    /// A condition on a key did not hold.
    #[error("key {key:?} does not have the value that the commit required")]
    KeyMismatch { key: Bytes },
    /// An earlier append through the same handle failed, and this one would have left a gap.
    #[error("an earlier append to {0:?} failed, so this one was not written; send both again")]
    Aborted(String),

    /// The HDDs, or the file system that holds them, have no room. Writes work again as soon as there is some.
    #[error("the store is full; trim or delete a log to make room")]
    Full,
    /// Logs, keys and indexes fill their share of the memory budget.
    #[error("logs, keys and indexes fill their {0} of memory; delete some or raise the budget")]
    MetadataFull(ByteSize),
    /// Writes cannot be made safe with the disks that are left.
    #[error("the store cannot take writes: {0}")]
    Unwritable(String),
    /// The store is closed or closing.
    #[error("the store is closed")]
    Closed,
    /// The commit was under way when the disks or the engine failed. **It may or may not be
    /// durable.** Retry it with a condition on the log's end. A read tells only once the store
    /// has taken another write, or has been opened again.
    #[error("the write may or may not have been stored: {0}")]
    OutcomeUnknown(String),

    /// More disks or blocks are gone than the code can rebuild. Other offsets may be readable.
    #[error(
        "offsets {} to {} of {log:?} cannot be read: {cause}",
        offsets.start, offsets.end.0 - 1
    )]
    Lost { log: String, offsets: Range<Offset>, cause: String },
    /// The offsets have no records: [`Log::skip_to`](crate::Log::skip_to) passed over them, or a salvage
    /// gave them up. Read on from their end.
    #[error(
        "offsets {} to {} of {log:?} have no records: they were skipped, or given up by a salvage",
        offsets.start, offsets.end.0 - 1
    )]
    Skipped { log: String, offsets: Range<Offset> },
    /// A disk cannot be added, replaced or removed, for the reason given.
    #[error("{0}")]
    DiskChange(String),
    /// The WAL lost more than its code can rebuild, so the log may have gone on past `end`.
    #[error("{log:?} is known only up to offset {end}: {cause}")]
    TailLost { log: String, end: Offset, cause: String },
    /// The WAL lost more than its code can rebuild, so keys may have changed since what is known.
    #[error("the latest values of keys are unknown: {0}")]
    KeysUnknown(String),

    /// The store was written by a later release.
    #[error("{disk} has format version {found}, newer than this release reads; upgrade Stripelog")]
    NewerFormat { disk: String, found: u32 },
    /// The disks do not make up a store that can be opened. Nothing was freed.
    #[error("the store cannot be opened: {0}")]
    CannotOpen(String),
    /// The store's folder, or a path that it names, cannot be used.
    #[error(transparent)]
    Folder(#[from] crate::FolderError),
}

impl Error {
    /// Whether a commit that failed with this error may be durable all the same.
    pub fn is_outcome_unknown(&self) -> bool {
        matches!(self, Self::OutcomeUnknown(_))
    }

    pub(crate) fn stopped() -> Self {
        Self::OutcomeUnknown("the engine stopped unexpectedly; open the store again".to_owned())
    }

    /// The message, for use within another that says that writes are impossible.
    pub(crate) fn into_cause(self) -> String {
        match self {
            Self::Unwritable(cause) => cause,
            Self::Full => {
                "the HDDs that work, or their file system, are too full for a checkpoint".to_owned()
            }
            other => other.to_string(),
        }
    }

    pub(crate) fn too_large(what: &'static str, size: usize, limit: usize) -> Self {
        Self::TooLarge { what, size: ByteSize(size as u64), limit: ByteSize(limit as u64) }
    }
}

impl From<Malformed> for Error {
    fn from(malformed: Malformed) -> Self {
        Self::CannotOpen(format!("it holds a {malformed}, though the checksums are right"))
    }
}
