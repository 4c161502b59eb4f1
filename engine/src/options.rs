//! Settings that may differ from one opening of a store to the next. None affects durability.

use std::time::Duration;

use bytesize::ByteSize;

use crate::{Error, Result};

const MIN_MEMORY_BYTES: usize = 256 << 10;

/// How an open store uses memory and time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The budget for buffers, caches and metadata. Default 256 MiB, at least 256 KiB. Below about
    /// 200 MiB, stripes get shorter.
    pub memory_bytes: usize,
    /// A flush starts when the buffer holds this much. Default, and at most: 3/16 of the budget.
    pub flush_bytes: usize,
    /// A flush starts when a commit has waited this long for one. With the time that flushes
    /// take, it bounds what is lost if every SSD dies at once. Default 30 s.
    pub flush_age: Duration,
    /// A commit with an entry of this length goes straight to the HDDs, as does one too
    /// long for the WAL. Default, and at most:
    /// a full stripe.
    pub bypass_bytes: usize,
    /// The most that one stripe puts on one disk. Default 1 MiB.
    pub shard_bytes: usize,
    /// Entries are indexed in chunks of up to this length, the least that a read fetches.
    /// Default 256 KiB.
    pub chunk_bytes: usize,
    /// How many chunks or pages an index page lists. Default 32, from 2 to 1,024.
    pub index_fanout: usize,
    /// A disk that takes longer over one operation is set aside. Default 30 s.
    pub io_timeout: Duration,
    /// How soon a disk that was set aside is checked. It doubles each time that the disk fails
    /// again, unless writes are waiting for it. Default 5 s.
    pub recheck_after: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            memory_bytes: 256 << 20,
            flush_bytes: usize::MAX,
            flush_age: Duration::from_secs(30),
            bypass_bytes: usize::MAX,
            shard_bytes: 1 << 20,
            chunk_bytes: 256 << 10,
            index_fanout: 32,
            io_timeout: Duration::from_secs(30),
            recheck_after: Duration::from_secs(5),
        }
    }
}

impl Options {
    pub(crate) fn validate(&self) -> Result<()> {
        let years = Duration::from_secs(10 * 365 * 86_400);
        let problem = if self.memory_bytes < MIN_MEMORY_BYTES {
            format!("the memory budget must be at least {}", ByteSize(MIN_MEMORY_BYTES as u64))
        } else if !(2..=1024).contains(&self.index_fanout) {
            "the index fanout must be from 2 to 1024".to_owned()
        } else if self.io_timeout.is_zero() || self.recheck_after.is_zero() {
            "the IO timeout and the recheck interval must be longer than zero".to_owned()
        } else if self.flush_age.max(self.io_timeout).max(self.recheck_after) > years {
            "times in the options must be under ten years".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::Invalid(problem))
    }

    fn sixteenths(&self, count: usize) -> usize {
        self.memory_bytes / 16 * count
    }

    /// For entries that are not on the HDDs yet: those being flushed, and as many again.
    pub(crate) fn buffer_bytes(&self) -> usize {
        self.sixteenths(6)
    }

    pub(crate) fn flush_at_bytes(&self) -> usize {
        self.flush_bytes.min(self.buffer_bytes() / 2)
    }

    /// For all the stripes that are being written.
    pub(crate) fn stripes_bytes(&self) -> usize {
        self.sixteenths(3)
    }

    /// For the catalog and the band table.
    pub(crate) fn metadata_bytes(&self) -> usize {
        self.sixteenths(4)
    }

    pub(crate) fn cache_bytes(&self) -> usize {
        self.sixteenths(1)
    }

    /// For the reads that are under way.
    pub(crate) fn reads_bytes(&self) -> usize {
        self.sixteenths(1)
    }

    /// For commits that have no answer yet. Most are in the buffer's share too, or the caller's.
    pub(crate) fn queue_bytes(&self) -> usize {
        self.sixteenths(2)
    }

    /// Idle IO buffers are kept only while all buffers together fit in this.
    pub(crate) fn pool_bytes(&self) -> usize {
        self.buffer_bytes() + self.stripes_bytes()
    }
}
