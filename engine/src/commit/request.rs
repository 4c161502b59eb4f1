//! A commit as a caller asks for it, and its answer.

use std::{
    hash::{BuildHasher, Hash},
    sync::Arc,
    time::Instant,
};

use bytes::Bytes;
use futures_channel::oneshot;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::lane::{Fence, Lane, Ticket};
use crate::{
    Error, Result,
    catalog::KEY_BYTES,
    format::{KeyChange, LogId, NewEntry, Offset, Piece, RetentionRecord, Role},
    limits::{
        MAX_COMMIT_BYTES, MAX_COMMIT_CHANGES, MAX_ENTRY_BYTES, MAX_KEY_BYTES, MAX_NAME_BYTES,
        MAX_SKIP_OFFSET, MAX_VALUE_BYTES,
    },
};

#[derive(Debug)]
pub(crate) enum Change {
    /// If the log `may_exist`, gives its number: `id`, unless it does.
    CreateLog {
        id: LogId,
        name: String,
        may_exist: bool,
    },
    /// Gives the entry's offset, unless it is part of a blob.
    Append {
        ticket: Ticket,
        entry: NewEntry,
        expected_end: Option<Offset>,
        /// If set, the entry's bytes are a chunk of the entries that this describes.
        chunk: Option<Box<Piece>>,
    },
    Skip(Arc<Lane>, Offset),
    Retain(Arc<Lane>, RetentionRecord),
    /// Trims a log, if it still has this retention.
    Expire {
        id: LogId,
        before: Offset,
        retention: RetentionRecord,
    },
    Seal(Arc<Lane>),
    Trim(Arc<Lane>, Offset),
    DeleteLog(Arc<Lane>),
    SetKey(KeyChange),
    ExpectKey(KeyChange),
    StageBlob(LogId),
    NameBlob {
        id: LogId,
        name: String,
        len: u64,
    },
    /// Deletes a blob if it is still staged.
    DiscardBlob(LogId),
    DeleteBlob(String),
    /// Waits for every earlier commit.
    Barrier,
    /// Fails the commit, in its turn, for what the caller's side found wrong.
    Fail(Box<Error>),
}

fn check_size(what: &'static str, size: usize, limit: usize) -> Result<()> {
    if size > limit { Err(Error::too_large(what, size, limit)) } else { Ok(()) }
}

/// Checks that `name` can name a log or a blob: it is not empty, is no longer than
/// [`MAX_NAME_BYTES`], has no control characters, and has no white space at either end.
pub fn check_name(name: &str) -> Result<()> {
    let problem = if name.len() > MAX_NAME_BYTES {
        format!("a name of {} bytes is past the limit of {MAX_NAME_BYTES}; shorten it", name.len())
    } else if name.is_empty() {
        "a name cannot be empty".to_owned()
    } else if name.contains(char::is_control) {
        format!("the name {name:?} has a control character; leave it out")
    } else if name.trim() != name {
        format!("the name {name:?} starts or ends with white space; leave it out")
    } else {
        return Ok(());
    };
    Err(Error::Invalid(problem))
}

impl Change {
    fn validate(&self) -> Result<()> {
        let invalid = |problem: &str| Err(Error::Invalid(problem.to_owned()));
        match self {
            Self::CreateLog { name, .. } | Self::NameBlob { name, .. } => check_name(name),
            Self::Append { entry, .. } if entry.records == 0 => {
                invalid("an entry must hold at least one record")
            }
            Self::Append { entry, .. }
                if entry.times.is_some_and(|times| times.min > times.max) =>
            {
                invalid("an entry's earliest time cannot be after its latest")
            }
            Self::Append { entry, chunk, .. } => {
                let bytes = chunk.as_ref().map_or(entry.data.len(), |piece| piece.bytes as usize);
                check_size("an entry", bytes, MAX_ENTRY_BYTES)
            }
            Self::Skip(_, to) if to.0 > MAX_SKIP_OFFSET => {
                Err(Error::Invalid(format!("a log cannot skip past offset {MAX_SKIP_OFFSET}")))
            }
            Self::SetKey(change) if change.key.is_empty() => invalid("a key cannot be empty"),
            Self::SetKey(change) => {
                check_size("a key", change.key.len(), MAX_KEY_BYTES)?;
                check_size("a value", change.value.as_ref().map_or(0, Bytes::len), MAX_VALUE_BYTES)
            }
            Self::Fail(error) => Err((**error).clone()),
            _ => Ok(()),
        }
    }

    pub fn entry(&self) -> Option<&NewEntry> {
        match self {
            Self::Append { entry, .. } => Some(entry),
            _ => None,
        }
    }

    /// At least what it adds to the resident metadata, apart from an entry's pieces.
    pub fn metadata_bytes(&self) -> usize {
        const LOG_BYTES: usize = 512;
        match self {
            Self::CreateLog { name, .. } | Self::NameBlob { name, .. } => {
                LOG_BYTES + 2 * name.len()
            }
            Self::StageBlob(_) | Self::Seal(_) | Self::Skip(..) => LOG_BYTES,
            Self::SetKey(KeyChange { key, value: Some(value) }) => {
                KEY_BYTES + key.len() + value.len()
            }
            _ => 0,
        }
    }

    /// Hashes of what it reads or changes. A collision only orders more than is needed.
    pub fn touches(&self) -> impl Iterator<Item = u64> {
        fn hash(thing: impl Hash) -> Option<u64> {
            Some(FxBuildHasher.hash_one(thing))
        }
        let touched = match self {
            Self::CreateLog { name, .. } | Self::DeleteBlob(name) => [hash(name), None],
            Self::Append { ticket: Ticket { lane, .. }, .. }
            | Self::Seal(lane)
            | Self::Skip(lane, _)
            | Self::Retain(lane, _)
            | Self::Trim(lane, _) => [hash(lane.id), None],
            Self::DeleteLog(lane) => [hash(lane.id), hash(&lane.name)],
            Self::SetKey(change) | Self::ExpectKey(change) => [hash(&change.key), None],
            Self::StageBlob(id) | Self::DiscardBlob(id) | Self::Expire { id, .. } => {
                [hash(id), None]
            }
            Self::NameBlob { id, name, .. } => [hash(id), hash(name)],
            Self::Barrier | Self::Fail(_) => [None, None],
        };
        touched.into_iter().flatten()
    }
}

pub(crate) type Changes = SmallVec<[Change; 1]>;
/// What the changes that give something gave, in order.
pub(crate) type Outputs = SmallVec<[u64; 2]>;

pub(crate) struct Failure {
    pub error: Error,
    _fences: Vec<Fence>,
}

impl Failure {
    pub fn new(error: Error, tickets: impl IntoIterator<Item = Ticket>) -> Box<Self> {
        Box::new(Self { error, _fences: tickets.into_iter().map(Ticket::fail).collect() })
    }
}

pub(crate) type Answer = Result<Outputs, Box<Failure>>;

/// Where an answer goes.
pub(crate) struct Caller {
    pub reply: oneshot::Sender<Answer>,
    /// The memory that the request took while it waited.
    pub weight: usize,
    /// When it was submitted, if it appends to a log. The time is only reported, and decides nothing.
    pub appended_at: Option<Instant>,
}

pub(crate) struct Request {
    pub changes: Changes,
    pub caller: Caller,
}

impl Request {
    pub fn new(mut changes: Changes) -> (Self, oneshot::Receiver<Answer>) {
        let (mut weight, mut appends) = (size_of::<Self>(), false);
        for change in &mut changes {
            weight += size_of::<Change>() + change.metadata_bytes();
            if let Change::Append { ticket, entry, .. } = change {
                ticket.renew();
                appends |= ticket.lane.role == Role::Log;
                weight += entry.data.len();
            }
        }
        let (reply, answer) = oneshot::channel();
        (
            Self {
                changes,
                caller: Caller { reply, weight, appended_at: appends.then(Instant::now) },
            },
            answer,
        )
    }

    pub fn entries(&self) -> impl Iterator<Item = &NewEntry> {
        self.changes.iter().filter_map(Change::entry)
    }

    pub fn entry_bytes(&self) -> usize {
        self.entries().map(|entry| entry.data.len()).sum()
    }

    pub fn touches(&self) -> impl Iterator<Item = u64> {
        self.changes.iter().flat_map(Change::touches)
    }

    pub fn is_barrier(&self) -> bool {
        matches!(self.changes[..], [Change::Barrier])
    }

    /// Checks what does not depend on the state.
    pub fn validate(&self) -> Result<()> {
        if self.changes.len() > MAX_COMMIT_CHANGES {
            let count = self.changes.len();
            return Err(Error::Invalid(format!(
                "a commit of {count} changes is past the limit of {MAX_COMMIT_CHANGES}; split it"
            )));
        }
        self.changes.iter().try_for_each(Change::validate)?;
        check_size("a commit", self.entry_bytes(), MAX_COMMIT_BYTES)
    }
}

pub(super) fn tickets(changes: Changes) -> impl Iterator<Item = Ticket> {
    changes.into_iter().filter_map(|change| match change {
        Change::Append { ticket, .. } => Some(ticket),
        _ => None,
    })
}
