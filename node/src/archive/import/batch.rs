//! Gathers changes into commits that fill stripes, and keeps a few in flight.

use std::collections::VecDeque;

use anyhow::Result;
use stripelog_engine::{Commit, Entry, Log, Offset, Pending, Store, Wait};

use crate::archive::record::ENTRY_OVERHEAD_BYTES;

const IN_FLIGHT: usize = 3;
/// With [`MAX_WAL_BYTES`], this keeps a commit's record within the shortest ring.
const MAX_CHANGES: usize = 256;
const MAX_WAL_BYTES: usize = 64 << 10;

pub struct Batches<'a> {
    store: &'a Store,
    open: Option<Commit>,
    changes: usize,
    bytes: usize,
    wal_bytes: usize,
    /// The latest entries, which become one change so that they share chunks.
    run: Option<(Log, Vec<Entry>)>,
    in_flight: VecDeque<Pending<Vec<Offset>>>,
}

impl<'a> Batches<'a> {
    pub fn new(store: &'a Store) -> Self {
        let in_flight = VecDeque::new();
        Self { store, open: None, changes: 0, bytes: 0, wal_bytes: 0, run: None, in_flight }
    }

    /// `entries` follow any that were added to `log` just before.
    pub fn copy(&mut self, log: &Log, entries: &[Entry]) {
        if self.run.as_ref().is_some_and(|(other, _)| other.name() != log.name()) {
            self.end_run();
        }
        self.run.get_or_insert_with(|| (log.clone(), Vec::new())).1.extend_from_slice(entries);
        let memory = |entry: &Entry| entry.data.len().max(ENTRY_OVERHEAD_BYTES);
        self.bytes += entries.iter().map(memory).sum::<usize>();
    }

    /// Adds a change that carries `wal_bytes`.
    pub fn add(&mut self, wal_bytes: usize, change: impl FnOnce(Commit) -> Commit) {
        self.end_run();
        self.open = Some(change(self.open.take().unwrap_or_else(|| self.store.commit())));
        self.changes += 1;
        self.wal_bytes += wal_bytes;
    }

    fn end_run(&mut self) {
        if let Some((log, entries)) = self.run.take() {
            self.add(0, |commit| commit.copy_entries(&log, &entries));
        }
    }

    /// Changes are never parted between two calls of this.
    pub fn send_if_due(&mut self) -> Result<()> {
        if self.bytes >= 2 * self.store.bypass_bytes()
            || self.changes >= MAX_CHANGES
            || self.wal_bytes >= MAX_WAL_BYTES
        {
            self.send();
            self.wait(IN_FLIGHT - 1)?;
        }
        Ok(())
    }

    /// Waits for the commits that were sent, ahead of a change that would not fail with them.
    pub fn wait_for_sent(&mut self) -> Result<()> {
        self.wait(0)
    }

    /// Makes everything durable.
    pub fn settle(&mut self) -> Result<()> {
        self.send();
        self.wait(0)
    }

    fn send(&mut self) {
        self.end_run();
        self.in_flight.extend(self.open.take().map(Commit::submit));
        (self.changes, self.bytes, self.wal_bytes) = (0, 0, 0);
    }

    fn wait(&mut self, keep_in_flight: usize) -> Result<()> {
        while self.in_flight.len() > keep_in_flight {
            if let Some(Err(error)) = self.in_flight.pop_front().map(Wait::wait) {
                // What is unsent may count on what has failed.
                (self.open, self.run) = (None, None);
                return Err(error.into());
            }
        }
        Ok(())
    }
}
