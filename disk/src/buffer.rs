//! Block-aligned memory for direct IO, recycled so that the hot path takes no page faults.

use std::{
    collections::BTreeMap,
    fmt,
    ops::{Deref, DerefMut},
    sync::Arc,
};

use bytes::Bytes;
use memmap2::{Advice, MmapMut};
use parking_lot::Mutex;
use stripelog_ec::block::BLOCK_BYTES;

/// Smaller buffers come from the heap, where they cost no system call.
const MAP_FROM_BYTES: usize = 512 << 10;
const HUGE_PAGE_BYTES: usize = 2 << 20;
/// Longer buffers for IO are whole huge pages, since a device takes each page as a segment of its own,
/// and cuts a request that has many. A small pool cannot afford that.
const HUGE_ABOVE_BYTES: usize = 256 << 10;
const HUGE_FROM_POOL_BYTES: usize = 32 << 20;

enum Memory {
    Heap { bytes: Vec<u8>, aligned_at: usize },
    Mapped(MmapMut),
}

impl Memory {
    fn new(capacity: usize) -> Self {
        if capacity < MAP_FROM_BYTES {
            let bytes = vec![0; capacity + BLOCK_BYTES];
            let aligned_at = bytes.as_ptr().addr().wrapping_neg() % BLOCK_BYTES;
            return Self::Heap { bytes, aligned_at };
        }
        let map = MmapMut::map_anon(capacity).expect("out of memory");
        // Only a hint: kernels without huge pages refuse it.
        let _ = map.advise(Advice::HugePage);
        Self::Mapped(map)
    }
}

/// Rounds a length up to one of four sizes per doubling, so that buffers fit later requests.
fn capacity_for(len: usize) -> usize {
    let step = (len.next_power_of_two() / 8).clamp(BLOCK_BYTES, HUGE_PAGE_BYTES);
    len.max(1).next_multiple_of(step)
}

struct Shelves {
    idle: BTreeMap<usize, Vec<Memory>>,
    /// Of idle and lent buffers together.
    total_bytes: usize,
    limit_bytes: usize,
}

impl Shelves {
    fn take(&mut self, capacity: usize) -> Option<Memory> {
        let shelf = self.idle.get_mut(&capacity)?;
        let memory = shelf.pop();
        if shelf.is_empty() {
            self.idle.remove(&capacity);
        }
        memory
    }

    fn shed_idle(&mut self) {
        while self.total_bytes > self.limit_bytes {
            let fullest = self.idle.iter().max_by_key(|(capacity, shelf)| **capacity * shelf.len());
            let Some((&capacity, _)) = fullest else { return };
            self.take(capacity);
            self.total_bytes -= capacity;
        }
    }
}

/// A source of [`Buffer`]s.
#[derive(Clone)]
pub struct BufferPool(Arc<Mutex<Shelves>>);

impl BufferPool {
    /// A pool that keeps idle buffers only while they and the lent ones fit in `limit_bytes`.
    pub fn new(limit_bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(Shelves { idle: BTreeMap::new(), total_bytes: 0, limit_bytes })))
    }

    /// A buffer of `len` bytes for IO. It may hold what an earlier user left in it.
    pub fn take(&self, len: usize) -> Buffer {
        let is_huge = len > HUGE_ABOVE_BYTES && self.0.lock().limit_bytes >= HUGE_FROM_POOL_BYTES;
        self.lend(
            len,
            if is_huge { len.next_multiple_of(HUGE_PAGE_BYTES) } else { capacity_for(len) },
        )
    }

    /// As [`BufferPool::take`], for bytes that are kept for long and must not waste memory.
    pub fn take_snug(&self, len: usize) -> Buffer {
        self.lend(len, capacity_for(len))
    }

    fn lend(&self, len: usize, capacity: usize) -> Buffer {
        let mut shelves = self.0.lock();
        let memory = shelves.take(capacity).unwrap_or_else(|| {
            shelves.total_bytes += capacity;
            shelves.shed_idle();
            Memory::new(capacity)
        });
        Buffer { memory, len, capacity, pool: self.clone() }
    }

    /// A buffer of whole blocks.
    pub fn take_blocks(&self, blocks: usize) -> Buffer {
        self.take(blocks * BLOCK_BYTES)
    }

    /// An immutable copy of `bytes`, and the memory that it takes.
    pub fn copy(&self, bytes: &[u8]) -> (Bytes, usize) {
        // Rounding these up to blocks would waste more than it saves.
        if bytes.len() < 4 * BLOCK_BYTES {
            return (Bytes::copy_from_slice(bytes), bytes.len());
        }
        let mut buffer = self.take_snug(bytes.len());
        buffer.copy_from_slice(bytes);
        (buffer.freeze(), capacity_for(bytes.len()))
    }
}

/// Bytes that start on a block boundary and stay at one address. They return to their pool when
/// dropped.
pub struct Buffer {
    memory: Memory,
    len: usize,
    capacity: usize,
    pool: BufferPool,
}

impl Buffer {
    /// Makes the buffer shareable, without copying.
    pub fn freeze(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.memory {
            Memory::Heap { bytes, aligned_at } => &bytes[*aligned_at..][..self.len],
            Memory::Mapped(map) => &map[..self.len],
        }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        match &mut self.memory {
            Memory::Heap { bytes, aligned_at } => &mut bytes[*aligned_at..][..self.len],
            Memory::Mapped(map) => &mut map[..self.len],
        }
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes)", self.len)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let empty = Memory::Heap { bytes: Vec::new(), aligned_at: 0 };
        let memory = std::mem::replace(&mut self.memory, empty);
        let mut shelves = self.pool.0.lock();
        shelves.idle.entry(self.capacity).or_default().push(memory);
        shelves.shed_idle();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_are_aligned_and_as_long_as_asked() {
        let pool = BufferPool::new(0);
        for len in [0, 1, 4096, 12_288, MAP_FROM_BYTES, 5_000_001] {
            let buffer = pool.take(len);
            assert_eq!((buffer.len(), buffer.as_ptr().addr() % BLOCK_BYTES), (len, 0));
        }
    }

    #[test]
    fn idle_memory_is_reused_and_stays_within_the_limit() {
        let pool = BufferPool::new(1 << 20);
        pool.take(1 << 19).fill(7);
        assert_eq!(pool.take(1 << 19)[0], 7);
        drop([pool.take(1 << 19), pool.take(1 << 20), pool.take(1 << 18)]);
        assert!(pool.0.lock().total_bytes <= 1 << 20);
    }
}
