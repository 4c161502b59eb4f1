//! The state of one log or blob.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use futures_channel::oneshot;

use super::{Bounds, Buffered, Index, Sighting, bounds::Publisher, buffer::LogBuffer};
use crate::{
    format::{
        LogChange, LogId, MAX_COUNT, Malformed, Offset, Piece, RetentionRecord, Role, Timestamp,
    },
    space::Class,
};

/// What things take in memory, roughly. Each is also more than it takes in a checkpoint.
const LOG_BYTES: usize = 448;
const SEAL_BYTES: usize = 12;

pub(crate) struct Log {
    pub role: Role,
    pub name: String,
    pub start: Offset,
    pub end: Offset,
    /// The ends of the sealed segments that end after `start`.
    pub seals: VecDeque<Offset>,
    pub buffer: LogBuffer,
    pub index: Index,
    pub retention: RetentionRecord,
    open_segment_bytes: u64,
    /// Seals up to here are in the checkpoint chain.
    seals_saved_to: Offset,
    /// Whether its name is.
    pub(super) is_name_saved: bool,
    /// Open handles, which keep a deleted blob readable.
    pub(super) holds: u32,
    pub(super) changed: bool,
    followers: Vec<oneshot::Sender<()>>,
    publisher: Option<Publisher>,
}

impl Log {
    pub(super) fn new(role: Role, name: String) -> Self {
        Self {
            role,
            name,
            start: Offset(0),
            end: Offset(0),
            seals: VecDeque::new(),
            buffer: LogBuffer::default(),
            index: Index::default(),
            retention: RetentionRecord::default(),
            open_segment_bytes: 0,
            seals_saved_to: Offset(0),
            is_name_saved: false,
            holds: 0,
            changed: false,
            followers: Vec::new(),
            publisher: None,
        }
    }

    pub fn metadata_bytes(&self) -> usize {
        LOG_BYTES + 2 * self.name.len() + self.index.memory_bytes() + self.seals.len() * SEAL_BYTES
    }

    /// Whether nobody can read it any more.
    pub fn is_dead(&self) -> bool {
        self.role == Role::Deleted && self.holds == 0
    }

    /// Entries that end at or before this will never be read again.
    pub fn unneeded_to(&self) -> Offset {
        if self.is_dead() { self.end } else { self.start }
    }

    pub(super) fn append(&mut self, entry: Buffered, bytes: u64, segment_bytes: u64) {
        self.end = entry.end();
        self.buffer.push(entry);
        self.open_segment_bytes = self.open_segment_bytes.saturating_add(bytes);
        if self.open_segment_bytes >= segment_bytes {
            self.seal();
        }
        self.wake_followers();
    }

    /// The gap is a segment of its own, since any length reaches a limit of zero.
    pub(super) fn skip(&mut self, to: Offset, clock: Timestamp) {
        if to > self.end {
            self.seal();
            self.append(Buffered::Placed(Box::new(Piece::gap(self.end..to, clock))), 0, 0);
        }
    }

    /// The class of the entries that it gets at `now`, by the store's clock.
    pub fn class(&self, now: u64) -> Class {
        let RetentionRecord { age_millis, bytes } = self.retention;
        // At the rate at which it has grown so far.
        let by_size = bytes.and_then(|limit| {
            let span = now.saturating_sub(self.index.after(Offset(0)).next()?.first_stored());
            let millis = (u128::from(span) * u128::from(limit))
                .checked_div(self.index.held_bytes().into())?;
            Some(millis.try_into().unwrap_or(u64::MAX))
        });
        age_millis.into_iter().chain(by_size).min().map_or(Class::ANY, Class::of_lifetime)
    }

    pub(super) fn seal(&mut self) {
        if self.seals.back().copied().unwrap_or(self.start) < self.end {
            self.seals.push_back(self.end);
        }
        self.open_segment_bytes = 0;
    }

    pub(super) fn trim(&mut self, before: Offset) {
        self.start = self.start.max(before);
        if self.start == self.end {
            self.open_segment_bytes = 0;
        }
        self.seals.drain(..self.seals.partition_point(|&seal| seal <= self.start));
        self.wake_followers();
    }

    /// Resolves, with an error, at the next append, trim or deletion.
    pub fn next_change(&mut self) -> oneshot::Receiver<()> {
        if self.followers.len() == self.followers.capacity() {
            self.followers.retain(|follower| !follower.is_canceled());
        }
        let (sender, receiver) = oneshot::channel();
        self.followers.push(sender);
        receiver
    }

    /// Its start and end from now on.
    pub fn bounds(&mut self) -> Arc<Bounds> {
        self.publisher.get_or_insert_with(|| Publisher::new(self.start..self.end)).0.clone()
    }

    pub(super) fn wake_followers(&mut self) {
        self.followers.clear();
        if let Some(publisher) = &self.publisher {
            publisher.publish(match self.role {
                Role::Deleted => Sighting::Deleted,
                _ => Sighting::Offsets(self.start..self.end),
            });
        }
    }

    /// The length of its entries. After a trim it counts the rest of the chunk that the trim fell
    /// in, and until the next checkpoint, possibly more.
    pub fn held_bytes(&self) -> u64 {
        let trimmed = self.index.after(Offset(0)).take_while(|piece| piece.end() <= self.start);
        let indexed = match self.index.after(self.start).next() {
            Some(_) if self.index.released() >= self.start => self.index.held_bytes(),
            Some(_) => self.index.held_bytes().saturating_sub(
                trimmed
                    .filter(|piece| piece.start() >= self.index.released())
                    .map(|piece| piece.bytes)
                    .fold(0, u64::saturating_add),
            ),
            None => 0,
        };
        let buffered = self.buffer.after(self.start).map(|entry| entry.summary().bytes);
        buffered.fold(indexed, u64::saturating_add)
    }

    /// Each segment that holds records: its offsets, whether it is sealed, and its summary.
    pub fn segments(&self) -> Vec<(Range<Offset>, bool, Piece)> {
        let indexed = self.index.after(self.start);
        let mut pieces =
            indexed.chain(self.buffer.after(self.start).map(Buffered::summary)).peekable();
        let ends = self.seals.iter().map(|&seal| (seal, true)).chain([(self.end, false)]);
        let mut start = self.start;
        let segments = ends.filter_map(|(end, sealed)| {
            let mut summary = pieces.next_if(|piece| piece.end() <= end)?;
            while let Some(piece) = pieces.next_if(|piece| piece.end() <= end) {
                summary.cover(&piece);
            }
            Some((std::mem::replace(&mut start, end)..end, sealed, summary))
        });
        segments.collect()
    }

    /// Its state, with the seals since the last call or with all.
    pub(super) fn take_change(&mut self, id: LogId, all: bool) -> LogChange {
        let saved_to = if all { Offset(0) } else { self.seals_saved_to };
        let seals = self.seals.range(self.seals.partition_point(|&seal| seal <= saved_to)..);
        self.seals_saved_to = self.seals.back().copied().unwrap_or_default();
        self.changed = false;
        let is_name_known = std::mem::replace(&mut self.is_name_saved, true) && !all;
        LogChange {
            id: id.0,
            role: self.role.into(),
            name: (!is_name_known).then(|| self.name.clone()),
            start: self.start.0,
            end: self.end.0,
            open_segment_bytes: self.open_segment_bytes,
            seals: seals.map(|seal| seal.0).collect(),
            retention: Some(self.retention).filter(RetentionRecord::is_set),
        }
    }

    pub(super) fn load(&mut self, change: LogChange) -> Result<(), Malformed> {
        self.role = Role::try_from(change.role).map_err(|_| Malformed("log"))?;
        if change.name.is_some() || matches!(self.role, Role::Staged | Role::Deleted) {
            self.name = change.name.unwrap_or_default();
        }
        self.is_name_saved = true;
        self.retention = change.retention.unwrap_or_default();
        self.end = Offset(change.end);
        self.open_segment_bytes = change.open_segment_bytes;
        self.seals.extend(change.seals.into_iter().map(Offset));
        self.trim(Offset(change.start));
        self.seals_saved_to = self.seals.back().copied().unwrap_or_default();
        let offsets = [&self.start].into_iter().chain(&self.seals).chain([&self.end]);
        let lacks_name = self.name.is_empty() && matches!(self.role, Role::Log | Role::Blob);
        if offsets.is_sorted() && self.end.0 < MAX_COUNT && !lacks_name {
            Ok(())
        } else {
            Err(Malformed("log"))
        }
    }

    /// Whether its index ends where it does, as it must in a checkpoint.
    pub(super) fn is_indexed_to_end(&self) -> bool {
        let indexed_to = self.index.end().unwrap_or_default().max(self.unneeded_to());
        indexed_to == self.end && self.index.released() <= self.unneeded_to()
    }
}
