//! The keys, all in memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
};

use bytes::Bytes;

use crate::format::KeyChange;

/// What a key takes in memory beside its bytes, roughly.
pub(crate) const KEY_BYTES: usize = 192;

#[derive(Default)]
pub(crate) struct Keys {
    values: BTreeMap<Bytes, Bytes>,
    changed: BTreeSet<Bytes>,
    memory_bytes: usize,
}

impl Keys {
    pub fn get(&self, key: &[u8]) -> Option<&Bytes> {
        self.values.get(key)
    }

    pub fn with_prefix<'a>(
        &'a self,
        prefix: &'a [u8],
    ) -> impl Iterator<Item = (&'a Bytes, &'a Bytes)> {
        let from = self.values.range::<[u8], _>((Bound::Included(prefix), Bound::Unbounded));
        from.take_while(move |(key, _)| key.starts_with(prefix))
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    pub fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    pub(super) fn set(&mut self, change: KeyChange) {
        self.changed.insert(change.key.clone());
        self.load(change);
    }

    pub(super) fn load(&mut self, KeyChange { key, value }: KeyChange) {
        let key_bytes = KEY_BYTES + key.len();
        let memory =
            |value: &Option<Bytes>| value.as_ref().map_or(0, |value| key_bytes + value.len());
        self.memory_bytes += memory(&value);
        let old = match value {
            Some(value) => self.values.insert(key, value),
            None => self.values.remove(&key),
        };
        self.memory_bytes -= memory(&old);
    }

    /// The keys that changed since the last call, or all.
    pub(super) fn take_changes(&mut self, all: bool) -> Vec<KeyChange> {
        let changed = std::mem::take(&mut self.changed);
        let change = |key: &Bytes| KeyChange { key: key.clone(), value: self.get(key).cloned() };
        if all {
            self.values.keys().map(change).collect()
        } else {
            changed.iter().map(change).collect()
        }
    }
}
