//! Recently read index pages and chunks.

use bytes::Bytes;
use hashlink::LinkedHashMap;

use crate::format::Extent;

/// Keyed by first extent. An extent only ever has one content, so nothing goes stale.
pub(super) struct Cache {
    by_age: LinkedHashMap<Extent, Bytes, rustc_hash::FxBuildHasher>,
    used_bytes: usize,
    limit_bytes: usize,
}

/// Buffers come in whole blocks and in steps of up to a quarter of their length.
fn memory_of(bytes: &Bytes) -> usize {
    bytes.len() / 4 * 5 + 2 * stripelog_ec::block::BLOCK_BYTES
}

impl Cache {
    pub fn new(limit_bytes: usize) -> Self {
        Self { by_age: LinkedHashMap::default(), used_bytes: 0, limit_bytes }
    }

    pub fn get(&mut self, key: &Extent) -> Option<Bytes> {
        self.by_age.to_back(key).cloned()
    }

    pub fn insert(&mut self, key: Extent, bytes: Bytes) {
        if memory_of(&bytes) > self.limit_bytes / 4 {
            return;
        }
        self.used_bytes += memory_of(&bytes);
        self.used_bytes -= self.by_age.insert(key, bytes).as_ref().map_or(0, memory_of);
        while self.used_bytes > self.limit_bytes {
            let (_, oldest) = self.by_age.pop_front().expect("something is in use");
            self.used_bytes -= memory_of(&oldest);
        }
    }
}
