//! All logs and blobs, by number and by name.

use std::{collections::BTreeMap, ops::Bound};

use rustc_hash::FxHashMap;

use super::Log;
use crate::format::{LogId, Malformed, Role};

#[derive(Default)]
pub(crate) struct Logs {
    by_id: FxHashMap<LogId, Box<Log>>,
    /// Of logs, then of blobs.
    by_name: [BTreeMap<String, LogId>; 2],
    memory_bytes: usize,
}

impl Logs {
    pub fn get(&self, id: LogId) -> Option<&Log> {
        self.by_id.get(&id).map(Box::as_ref)
    }

    /// `role` is a log or a blob.
    pub fn named(&self, role: Role, name: &str) -> Option<LogId> {
        self.by_name[role as usize].get(name).copied()
    }

    /// In order of name. `role` is a log or a blob.
    pub fn with_prefix<'a>(&'a self, role: Role, prefix: &'a str) -> impl Iterator<Item = &'a Log> {
        self.by_name[role as usize]
            .range::<str, _>((Bound::Included(prefix), Bound::Unbounded))
            .take_while(move |(name, _)| name.starts_with(prefix))
            .map(|(_, id)| &*self.by_id[id])
    }

    /// In order.
    pub fn ids(&self) -> Vec<LogId> {
        let mut ids: Vec<LogId> = self.by_id.keys().copied().collect();
        ids.sort_unstable();
        ids
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    /// Changes anything about a log but its role and its name.
    pub fn edit<T>(&mut self, id: LogId, change: impl FnOnce(&mut Log) -> T) -> Option<T> {
        let log = self.by_id.get_mut(&id)?;
        self.memory_bytes -= log.metadata_bytes();
        let outcome = change(log);
        self.memory_bytes += log.metadata_bytes();
        Some(outcome)
    }

    pub(super) fn insert(&mut self, id: LogId, log: Box<Log>) -> Result<(), Malformed> {
        let names = self.by_name.get_mut(log.role as usize);
        let name_taken = names.is_some_and(|names| names.insert(log.name.clone(), id).is_some());
        self.memory_bytes += log.metadata_bytes();
        let id_taken = self.by_id.insert(id, log).is_some();
        if name_taken || id_taken { Err(Malformed("log that exists twice")) } else { Ok(()) }
    }

    pub(super) fn remove(&mut self, id: LogId) -> Option<Box<Log>> {
        let log = self.by_id.remove(&id)?;
        if let Some(names) = self.by_name.get_mut(log.role as usize) {
            names.remove(&log.name);
        }
        self.memory_bytes -= log.metadata_bytes();
        Some(log)
    }
}
