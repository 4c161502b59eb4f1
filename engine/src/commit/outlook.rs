//! The state as it will be once the commits in the WAL's queue are durable. Commits are checked
//! against this, while readers see only the catalog.

use std::{collections::hash_map::Entry, hash::Hash};

use bytes::Bytes;
use rustc_hash::FxHashMap;

use crate::{
    catalog::Catalog,
    format::{LogId, Offset, RetentionRecord, Role},
};

#[derive(Clone, Copy)]
pub(super) struct Head {
    pub role: Role,
    pub end: Offset,
}

/// Values that differ from the catalog's, each with the number of the record that set it.
struct Overlay<K, V> {
    values: FxHashMap<K, (V, u64)>,
    undo: Vec<(K, Option<(V, u64)>)>,
}

impl<K, V> Default for Overlay<K, V> {
    fn default() -> Self {
        Self { values: FxHashMap::default(), undo: Vec::new() }
    }
}

impl<K: Clone + Eq + Hash, V> Overlay<K, V> {
    fn set(&mut self, key: K, value: V, record: u64) {
        let before = self.values.insert(key.clone(), (value, record));
        self.undo.push((key, before));
    }

    fn finish(&mut self, keep: bool) {
        for (key, before) in self.undo.drain(..).rev().filter(|_| !keep) {
            match (self.values.entry(key), before) {
                (Entry::Occupied(mut entry), Some(before)) => drop(entry.insert(before)),
                (Entry::Occupied(entry), None) => drop(entry.remove()),
                (Entry::Vacant(_), _) => unreachable!("it was set by this commit"),
            }
        }
    }

    fn retire(&mut self, durable_records: u64) {
        self.values.retain(|_, (_, record)| *record > durable_records);
        // Each pass costs the map's capacity, so one large burst must not leave it large.
        if self.values.capacity() > 16 * self.values.len().max(256) {
            self.values.shrink_to_fit();
        }
    }
}

#[derive(Default)]
pub(super) struct Outlook {
    heads: Overlay<LogId, Head>,
    names: Overlay<(Role, String), Option<LogId>>,
    keys: Overlay<Bytes, Option<Bytes>>,
    retentions: Overlay<LogId, RetentionRecord>,
}

impl Outlook {
    /// Forgets what the catalog now knows.
    pub fn retire(&mut self, durable_records: u64) {
        self.heads.retire(durable_records);
        self.names.retire(durable_records);
        self.keys.retire(durable_records);
        self.retentions.retire(durable_records);
    }

    /// Begins the changes of record number `record`.
    pub fn draft<'a>(&'a mut self, catalog: &'a Catalog, record: u64) -> Draft<'a> {
        Draft { outlook: self, catalog, record, keep: false }
    }
}

/// One commit's changes to the outlook. They are undone unless it is kept.
pub(super) struct Draft<'a> {
    outlook: &'a mut Outlook,
    catalog: &'a Catalog,
    record: u64,
    keep: bool,
}

impl Draft<'_> {
    pub fn head(&self, id: LogId) -> Option<Head> {
        let pending = self.outlook.heads.values.get(&id).map(|&(head, _)| head);
        pending
            .or_else(|| self.catalog.logs.get(id).map(|log| Head { role: log.role, end: log.end }))
    }

    pub fn set_head(&mut self, id: LogId, role: Role, end: Offset) {
        self.outlook.heads.set(id, Head { role, end }, self.record);
    }

    pub fn named(&self, role: Role, name: &str) -> Option<LogId> {
        match self.outlook.names.values.get(&(role, name.to_owned())) {
            Some(&(id, _)) => id,
            None => self.catalog.logs.named(role, name),
        }
    }

    pub fn set_name(&mut self, role: Role, name: &str, id: Option<LogId>) {
        self.outlook.names.set((role, name.to_owned()), id, self.record);
    }

    pub fn key(&self, key: &[u8]) -> Option<&Bytes> {
        match self.outlook.keys.values.get(key) {
            Some((value, _)) => value.as_ref(),
            None => self.catalog.keys.get(key),
        }
    }

    pub fn set_key(&mut self, key: Bytes, value: Option<Bytes>) {
        self.outlook.keys.set(key, value, self.record);
    }

    pub fn retention(&self, id: LogId) -> Option<RetentionRecord> {
        let pending = self.outlook.retentions.values.get(&id).map(|&(retention, _)| retention);
        pending.or_else(|| self.catalog.logs.get(id).map(|log| log.retention))
    }

    pub fn set_retention(&mut self, id: LogId, retention: RetentionRecord) {
        self.outlook.retentions.set(id, retention, self.record);
    }

    pub fn keep(mut self) {
        self.keep = true;
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        self.outlook.heads.finish(self.keep);
        self.outlook.names.finish(self.keep);
        self.outlook.keys.finish(self.keep);
        self.outlook.retentions.finish(self.keep);
    }
}
