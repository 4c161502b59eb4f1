//! Which partition a request goes to.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use stripelog_topics::{Partition, Topic};

/// For each topic of several partitions, the one that took the last request without a key.
#[derive(Default)]
pub struct Turns(Mutex<HashMap<String, u32>>);

impl Turns {
    pub fn next<'a>(&self, topic: &'a Topic) -> Option<&'a Arc<Partition>> {
        let first = topic.partitions.values().next()?;
        if topic.partitions.len() == 1 {
            return Some(first);
        }
        let mut lasts = self.0.lock();
        let later =
            lasts.get(&topic.name).and_then(|last| topic.partitions.range(last + 1..).next());
        let next = later.map_or(first, |(_, partition)| partition);
        lasts.insert(topic.name.clone(), next.number);
        Some(next)
    }
}

/// The one that Kafka's Java producer chooses, so that a key lands in one place by either way in.
pub fn of_key(key: &[u8], width: u32) -> u32 {
    (murmur2(key) & 0x7fff_ffff) % width
}

/// MurmurHash2, with Kafka's seed.
fn murmur2(bytes: &[u8]) -> u32 {
    const MIX: u32 = 0x5bd1_e995;
    let (words, tail) = bytes.as_chunks();
    let mut hash = words.iter().fold(0x9747_b28c ^ bytes.len() as u32, |hash, word| {
        let word = u32::from_le_bytes(*word).wrapping_mul(MIX);
        hash.wrapping_mul(MIX) ^ (word ^ word >> 24).wrapping_mul(MIX)
    });
    if !tail.is_empty() {
        let word = tail.iter().rfold(0, |word, byte| word << 8 | u32::from(*byte));
        hash = (hash ^ word).wrapping_mul(MIX);
    }
    hash = (hash ^ hash >> 13).wrapping_mul(MIX);
    hash ^ hash >> 15
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As kafka-python's port of the Java partitioner computes them.
    #[test]
    fn keys_go_where_kafka_sends_them() {
        let keys = ["", "a", "ab", "abc", "web1", "user-12345", "日志"];
        assert_eq!(
            keys.map(|key| of_key(key.as_bytes(), 1000)),
            [681, 524, 434, 107, 414, 595, 553]
        );
    }
}
