//! The committed offsets of all groups, in memory.

use std::{collections::BTreeMap, sync::Arc};

use prost::Message;
use stripelog_engine::Error;
use stripelog_topics::Partition;

/// What an offset takes in memory beside its names and its metadata, roughly.
const ENTRY_BYTES: usize = 240;

/// A topic, and the number of a partition.
pub type Place = (String, u32);

/// A committed offset, as it is stored.
#[derive(Clone, PartialEq, Message)]
pub struct Committed {
    #[prost(int64, tag = "1")]
    pub offset: i64,
    #[prost(sint32, tag = "2")]
    pub leader_epoch: i32,
    #[prost(string, tag = "3")]
    pub metadata: String,
    /// In seconds since the Unix epoch.
    #[prost(uint64, tag = "4")]
    pub committed_s: u64,
}

#[derive(Clone)]
pub struct Entry {
    pub committed: Committed,
    pub partition: Arc<Partition>,
}

impl Entry {
    /// An offset goes with its log, even if another is made under that name. A store that has
    /// stopped has lost none.
    fn is_live(&self) -> bool {
        !matches!(self.partition.watch.offsets(), Err(Error::NoSuchLog(_)))
    }

    fn memory_bytes(&self, group: &str, (topic, _): &Place) -> usize {
        ENTRY_BYTES + group.len() + topic.len() + self.committed.metadata.len()
    }
}

#[derive(Default)]
pub struct Ledger {
    /// Each with the number of the write that it came from.
    groups: BTreeMap<String, BTreeMap<Place, (Entry, u64)>>,
    bytes: usize,
}

impl Ledger {
    pub fn memory_bytes(&self) -> usize {
        self.bytes
    }

    /// Those that have an offset.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.groups.keys().map(String::as_str).filter(|group| self.has(group))
    }

    pub fn has(&self, group: &str) -> bool {
        self.of(group).next().is_some()
    }

    /// In order of place.
    pub fn of(&self, group: &str) -> impl Iterator<Item = (&Place, &Entry)> + use<'_> {
        let entries = self.groups.get(group).into_iter().flatten();
        entries.map(|(place, (entry, _))| (place, entry)).filter(|(_, entry)| entry.is_live())
    }

    pub fn places(&self, group: &str) -> Vec<Place> {
        self.of(group).map(|(place, _)| place.clone()).collect()
    }

    pub fn get(&self, group: &str, place: &Place) -> Option<&Committed> {
        let (entry, _) = self.groups.get(group)?.get(place)?;
        entry.is_live().then_some(&entry.committed)
    }

    /// How much more memory it would take with `entry`.
    pub fn growth(&self, group: &str, place: &Place, entry: &Entry) -> usize {
        let old = self.groups.get(group).and_then(|entries| entries.get(place));
        let freed = old.map_or(0, |(old, _)| old.memory_bytes(group, place));
        entry.memory_bytes(group, place).saturating_sub(freed)
    }

    /// Sets an offset, unless a later write has.
    pub fn set(&mut self, group: &str, place: Place, entry: Entry, write: u64) {
        let entries = self.groups.entry(group.to_owned()).or_default();
        match entries.get(&place) {
            Some((_, later)) if *later > write => return,
            Some((old, _)) => self.bytes -= old.memory_bytes(group, &place),
            None => {}
        }
        self.bytes += entry.memory_bytes(group, &place);
        entries.insert(place, (entry, write));
    }

    pub fn remove(&mut self, group: &str, place: &Place) {
        let Some(entries) = self.groups.get_mut(group) else { return };
        self.bytes -= entries.remove(place).map_or(0, |(old, _)| old.memory_bytes(group, place));
        if entries.is_empty() {
            self.groups.remove(group);
        }
    }
}
