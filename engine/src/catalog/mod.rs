//! Logs, segments and keys: everything that is durable, and nothing that is not yet.

mod bounds;
mod buffer;
mod index;
mod keys;
mod log;
mod logs;
mod packed;
mod reclaims;

use std::{collections::BTreeSet, rc::Rc};

use bytes::Bytes;

use crate::format::{
    Delta, IndexChange, LogId, MAX_COUNT, Malformed, Offset, Op, Piece, Role, Timestamp, decode_ops,
};
use crate::space::Class;
pub(crate) use bounds::{Bounds, Sighting};
pub(crate) use buffer::{Buffered, Load};
pub(crate) use index::Index;
pub(crate) use keys::{KEY_BYTES, Keys};
pub(crate) use log::Log;
pub(crate) use logs::Logs;
pub(crate) use reclaims::{Reclaims, Turn};

const UNKNOWN_LOG: Malformed = Malformed("reference to a log");

/// Cheaper than keeping a tree, since the lists come in long sorted runs.
fn make_set(ids: &mut Vec<LogId>) {
    ids.sort();
    ids.dedup();
}

/// The state at one frame, for a checkpoint to write while commits go on.
pub(crate) struct Freeze {
    /// What commits changed. The checkpoint adds what it changes itself.
    pub delta: Delta,
    pub logs: Vec<FrozenLog>,
    pub reclaims: Vec<Reclaim>,
}

pub(crate) struct FrozenLog {
    pub id: LogId,
    pub class: Class,
    pub entries: Rc<Vec<Buffered>>,
    pub unneeded_to: Offset,
    /// Those that its index may not know.
    pub seals: Vec<Offset>,
}

/// Space that a trim or a deletion has made unneeded.
#[derive(Clone, Copy)]
pub(crate) struct Reclaim {
    pub id: LogId,
    pub up_to: Offset,
    /// Whether the log itself goes once that is done.
    pub is_dead: bool,
}

#[derive(Default)]
pub(crate) struct Catalog {
    pub logs: Logs,
    pub keys: Keys,
    pub reclaims: Reclaims,
    /// Logs with a retention whose index or retention has changed since expiry last looked.
    pub may_expire: BTreeSet<LogId>,
    segment_bytes: u64,
    next_log: u64,
    clock: Timestamp,
    changed_logs: Vec<LogId>,
    /// In order.
    frozen_logs: Vec<LogId>,
    changed_indexes: Vec<LogId>,
    fresh: Load,
    frozen: Load,
}

impl Catalog {
    pub fn new(segment_bytes: u64) -> Self {
        Self { segment_bytes, ..Self::default() }
    }

    pub fn next_log(&self) -> u64 {
        self.next_log
    }

    pub fn metadata_bytes(&self) -> usize {
        self.logs.memory_bytes() + self.keys.memory_bytes()
    }

    /// That of the entries that the next flush will be the first to see.
    pub fn fresh_load(&self) -> Load {
        self.fresh
    }

    pub fn load(&self) -> Load {
        self.fresh + self.frozen
    }

    /// Whether a checkpoint would have something to do.
    pub fn has_changes(&self) -> bool {
        !self.reclaims.is_empty()
            || self.keys.has_changes()
            || !(self.changed_logs.is_empty() && self.frozen_logs.is_empty())
    }

    /// Applies a durable frame, live or replayed, which holds on to `memory_bytes`.
    pub fn apply_frame(&mut self, frame: Bytes, memory_bytes: usize) -> Result<(), Malformed> {
        self.fresh.memory_bytes += memory_bytes;
        decode_ops(frame, self.clock).try_for_each(|op| self.apply(op?))
    }

    fn apply(&mut self, op: Op) -> Result<(), Malformed> {
        let (clock, segment_bytes) = (self.clock, self.segment_bytes);
        match op {
            Op::Clock(time) => self.clock = time,
            Op::Append(id, entry) => {
                let bytes = entry.data.len();
                self.fresh = self.fresh + Load::of_entry(bytes);
                self.change(id, |log| {
                    let entry = Buffered::InMemory(entry.arrive(log.end, clock));
                    log.append(entry, bytes as u64, segment_bytes);
                })?;
            }
            Op::AppendPlaced(id, placed) => {
                self.fresh = self.fresh + Load::of_entry(0);
                self.change(id, |log| {
                    let piece = Piece { start: log.end.0, ..placed.piece };
                    let bytes = piece.bytes;
                    log.append(Buffered::Placed(Box::new(piece)), bytes, segment_bytes);
                })?;
            }
            Op::CreateLog(id, name) => self.create(id, Role::Log, name)?,
            Op::StageBlob(id) => self.create(id, Role::Staged, String::new())?,
            Op::NameBlob(id, name) => {
                self.rename(id, Role::Blob, name)?;
                self.change(id, Log::seal)?;
            }
            Op::Seal(id) => self.change(id, Log::seal)?,
            Op::Trim(id, before) => {
                self.change(id, |log| log.trim(before.min(log.end)))?;
                self.note_reclaimable(id);
            }
            Op::Delete(id) => {
                self.rename(id, Role::Deleted, String::new())?;
                self.change(id, Log::wake_followers)?;
                self.note_reclaimable(id);
            }
            Op::SetKey(change) => self.keys.set(change),
            Op::Retain(id, retention) => {
                self.change(id, |log| log.retention = retention)?;
                self.may_expire.insert(id);
            }
            Op::Skip(id, to) => {
                self.fresh = self.fresh + Load::of_entry(0);
                self.change(id, |log| log.skip(to, clock))?;
            }
        }
        Ok(())
    }

    fn change(&mut self, id: LogId, change: impl FnOnce(&mut Log)) -> Result<(), Malformed> {
        let was_changed = self.logs.edit(id, |log| {
            change(log);
            std::mem::replace(&mut log.changed, true)
        });
        if !was_changed.ok_or(UNKNOWN_LOG)? {
            self.changed_logs.push(id);
        }
        Ok(())
    }

    fn create(&mut self, id: LogId, role: Role, name: String) -> Result<(), Malformed> {
        self.next_log = self.next_log.max(id.0.saturating_add(1));
        self.logs.insert(id, Box::new(Log::new(role, name)))?;
        self.change(id, |_| ())
    }

    fn rename(&mut self, id: LogId, role: Role, name: String) -> Result<(), Malformed> {
        let mut log = self.logs.remove(id).ok_or(UNKNOWN_LOG)?;
        (log.role, log.name, log.is_name_saved) = (role, name, false);
        self.logs.insert(id, log)
    }

    fn note_reclaimable(&mut self, id: LogId) {
        let log = self.logs.get(id);
        if log.is_some_and(|log| log.is_dead() || log.index.released() < log.unneeded_to()) {
            self.reclaims.add(id);
        }
    }

    /// Moves each log past the offsets, and new logs past the numbers, that lost commits may have been given.
    pub fn skip_lost_offsets(&mut self) {
        /// Far more records than the commits between two checkpoints have.
        const STEP: u64 = 1_000_000_000_000;
        /// Likewise for logs. Each append names its log, so their numbers should stay short.
        const LOG_STEP: u64 = 1 << 24;
        self.next_log = (self.next_log + LOG_STEP).min(MAX_COUNT - 1);
        for id in self.logs.ids() {
            if let Some(log) = self.logs.get(id).filter(|log| log.role == Role::Log) {
                let to = Offset((log.end.0 + STEP).next_multiple_of(STEP).min(MAX_COUNT - 1));
                self.apply(Op::Skip(id, to)).expect("just listed");
            }
        }
    }

    /// Deletes the unfinished blobs, at a time when no commit is on its way to the WAL. Says whether
    /// there were any.
    pub fn delete_staged(&mut self) -> bool {
        let mut staged = self.logs.ids();
        staged.retain(|&id| self.logs.get(id).is_some_and(|log| log.role == Role::Staged));
        for &id in &staged {
            self.apply(Op::Delete(id)).expect("just listed");
        }
        !staged.is_empty()
    }

    /// Keeps a blob readable, even if it is deleted, until [`Catalog::let_go`].
    pub fn hold(&mut self, id: LogId) {
        self.logs.edit(id, |log| log.holds += 1);
    }

    /// Says whether the hold was keeping space from being reclaimed.
    pub fn let_go(&mut self, id: LogId) -> bool {
        self.logs.edit(id, |log| log.holds -= 1);
        self.note_reclaimable(id);
        self.logs.get(id).is_some_and(Log::is_dead)
    }

    /// Freezes the buffer, and describes what commits changed since the last freeze, or all.
    pub fn freeze(&mut self, all: bool, now: u64) -> Freeze {
        self.frozen = self.frozen + std::mem::take(&mut self.fresh);
        self.frozen_logs.append(&mut self.changed_logs);
        make_set(&mut self.frozen_logs);

        let mut changes = Vec::with_capacity(self.frozen_logs.len());
        let logs = self.frozen_logs.iter().filter_map(|&id| {
            self.logs.edit(id, |log| {
                changes.extend((!all).then(|| log.take_change(id, false)));
                let entries = log.buffer.freeze();
                let indexed_to = log.index.end().unwrap_or_default();
                let seals = log.seals.range(log.seals.partition_point(|&seal| seal < indexed_to)..);
                FrozenLog {
                    id,
                    class: log.class(now),
                    entries,
                    unneeded_to: log.unneeded_to(),
                    seals: seals.copied().collect(),
                }
            })
        });
        let logs = logs.collect();
        if all {
            let ids = self.logs.ids().into_iter();
            changes
                .extend(ids.filter_map(|id| self.logs.edit(id, |log| log.take_change(id, true))));
        }
        let delta = Delta {
            logs: changes,
            keys: self.keys.take_changes(all),
            next_log: self.next_log,
            clock: self.clock.0,
            ..Delta::default()
        };

        let reclaims = self.reclaims.queued().filter_map(|id| {
            let log = self.logs.get(id)?;
            Some(Reclaim { id, up_to: log.unneeded_to(), is_dead: log.is_dead() })
        });
        Freeze { delta, logs, reclaims: reclaims.collect() }
    }

    /// Replaces all frozen entries with the pieces that a flush made of them.
    pub fn install(&mut self, pieces: impl Iterator<Item = (LogId, Piece)>, logs: &[FrozenLog]) {
        for (id, piece) in pieces {
            self.edit_index(id, |index| index.push(&piece));
        }
        for log in logs.iter().filter(|log| !log.seals.is_empty()) {
            self.edit_index(log.id, |index| log.seals.iter().for_each(|&seal| index.seal(seal)));
        }
        for id in std::mem::take(&mut self.frozen_logs) {
            self.logs.edit(id, |log| log.buffer.drop_frozen());
        }
        self.frozen = Load::default();
    }

    /// How far a log's index is released, and those of its resident pieces that are wanted.
    pub fn tops(&self, id: LogId, is_wanted: impl FnMut(&Piece) -> bool) -> (Offset, Vec<Piece>) {
        let Some(Log { index, .. }) = self.logs.get(id) else { return Default::default() };
        (index.released(), index.after(Offset(0)).filter(is_wanted).collect())
    }

    pub fn edit_index(&mut self, id: LogId, change: impl FnOnce(&mut Index)) {
        let is_retained = self.logs.edit(id, |log| {
            change(&mut log.index);
            log.retention.is_set()
        });
        self.may_expire.extend(is_retained.expect("only checkpoints remove logs").then_some(id));
        if self.changed_indexes.last() != Some(&id) {
            self.changed_indexes.push(id);
        }
    }

    /// Notes that a reclaim has released all that it was to. Says whether the log is gone.
    pub fn finish_reclaim(&mut self, reclaim: Reclaim) -> bool {
        self.reclaims.remove(reclaim.id);
        if reclaim.is_dead {
            self.logs.remove(reclaim.id);
        } else {
            self.note_reclaimable(reclaim.id);
        }
        reclaim.is_dead
    }

    /// The logs whose indexes checkpoints changed since the last call, or all.
    pub fn take_changed_indexes(&mut self, all: bool) -> Vec<LogId> {
        let mut changed = std::mem::take(&mut self.changed_indexes);
        make_set(&mut changed);
        if all { self.logs.ids() } else { changed }
    }

    /// What changed in an index since the last call, or all that it holds.
    pub fn take_index_change(&mut self, id: LogId, all: bool) -> Option<IndexChange> {
        let change = self.logs.edit(id, |log| log.index.take_change(id, all))?;
        // Logs made since the freeze are not part of this checkpoint; their indexes are empty.
        (change.released > 0 || !(change.pieces.is_empty() && change.rewritten.is_empty()))
            .then_some(change)
    }

    /// Applies a link of the checkpoint chain.
    pub fn restore(&mut self, delta: Delta) -> Result<(), Malformed> {
        self.next_log = self.next_log.max(delta.next_log);
        self.clock = Timestamp(delta.clock);
        // All names are given up before any is taken, since one may have passed to another log.
        let take_out = |id| {
            self.logs.remove(id).unwrap_or_else(|| Box::new(Log::new(Role::Log, String::new())))
        };
        let logs: Vec<_> = delta.logs.iter().map(|change| LogId(change.id)).map(take_out).collect();
        for (mut log, change) in logs.into_iter().zip(delta.logs) {
            let id = LogId(change.id);
            log.load(change)?;
            self.logs.insert(id, log)?;
        }
        delta.keys.into_iter().for_each(|change| self.keys.load(change));
        for change in delta.indexes {
            self.logs.edit(LogId(change.id), |log| log.index.load(change)).ok_or(UNKNOWN_LOG)??;
        }
        for id in delta.removed_logs {
            self.logs.remove(LogId(id));
        }
        Ok(())
    }

    /// Checks the whole of a restored checkpoint, and finds the work that it left unfinished.
    pub fn resume(&mut self) -> Result<(), Malformed> {
        for id in self.logs.ids() {
            let log = self.logs.get(id).expect("just listed");
            if id.0 >= self.next_log || !log.is_indexed_to_end() {
                return Err(Malformed("log"));
            }
            self.may_expire.extend(log.retention.is_set().then_some(id));
            self.note_reclaimable(id);
        }
        if self.next_log < MAX_COUNT { Ok(()) } else { Err(Malformed("log")) }
    }
}
