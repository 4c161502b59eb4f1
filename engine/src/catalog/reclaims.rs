//! The logs that have space to give back, in the order in which they came to have it.

use std::collections::{BTreeMap, BTreeSet};

use crate::format::LogId;

/// A place in the queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn(u64);

#[derive(Default)]
pub(crate) struct Reclaims {
    turns: BTreeMap<LogId, Turn>,
    queue: BTreeMap<Turn, LogId>,
    next: Turn,
    /// Their index pages could not be read.
    set_aside: BTreeSet<LogId>,
}

impl Reclaims {
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// The turn that the next log will get.
    pub fn next_turn(&self) -> Turn {
        self.next
    }

    /// Whether all the logs that were queued before `turn` have had theirs.
    pub fn has_reached(&self, turn: Turn) -> bool {
        self.queue.range(..turn).next().is_none()
    }

    pub(super) fn queued(&self) -> impl Iterator<Item = LogId> {
        self.queue.values().copied()
    }

    pub(super) fn add(&mut self, id: LogId) {
        self.set_aside.remove(&id);
        if *self.turns.entry(id).or_insert(self.next) == self.next {
            self.queue.insert(self.next, id);
            self.next.0 += 1;
        }
    }

    pub(super) fn remove(&mut self, id: LogId) {
        if let Some(turn) = self.turns.remove(&id) {
            self.queue.remove(&turn);
        }
    }

    /// Takes a log out of the queue until [`Reclaims::retry`].
    pub fn set_aside(&mut self, id: LogId) {
        self.remove(id);
        self.set_aside.insert(id);
    }

    pub fn has_set_aside(&self) -> bool {
        !self.set_aside.is_empty()
    }

    pub fn retry(&mut self) {
        std::mem::take(&mut self.set_aside).into_iter().for_each(|id| self.add(id));
    }
}
