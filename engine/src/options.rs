//! Settings that may differ from one opening of a store to the next. None affects durability.

use std::{rc::Rc, time::Duration};

use bytesize::ByteSize;
use stripelog_disk::{Context, Disk, Label, Member};

use crate::{Error, Result};

const MIN_MEMORY_BYTES: usize = 256 << 10;

/// How an open store uses memory and time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The budget for buffers, caches and metadata. Default 256 MiB, at least 256 KiB. Below about
    /// 230 MiB, stripes get shorter.
    pub memory_bytes: usize,
    /// A flush starts when the buffer holds this much. Default, and at most: 3/16 of the budget.
    pub flush_bytes: usize,
    /// A flush starts when a commit has waited this long for one. With the time that flushes
    /// take, it bounds what is lost if every SSD dies at once. Default 30 s.
    pub flush_age: Duration,
    /// A commit with an entry of this length goes straight to the HDDs, as does one too
    /// long for the WAL, and a backlog of entries of `chunk_bytes`. Default, and at most: a full stripe.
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
    /// An operation that takes longer is late. A disk that stays late, while the others do not, is
    /// avoided. Default 500 ms.
    pub slow_after: Duration,
    /// How long an HDD may be missing, failed or slow before its data is rebuilt on the others.
    /// Default 15 min.
    pub rebuild_after: Duration,
    /// How often every block is verified. Default 30 days; zero is never.
    pub scrub_every: Duration,
    /// While space is not short, a sparse band is cleaned only once it has not changed for this
    /// long. Default 10 min.
    pub clean_after: Duration,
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
            slow_after: Duration::from_millis(500),
            rebuild_after: Duration::from_secs(15 * 60),
            scrub_every: Duration::from_secs(30 * 86_400),
            clean_after: Duration::from_secs(10 * 60),
        }
    }
}

impl Options {
    pub(crate) fn validate(&self) -> Result<()> {
        let years = Duration::from_secs(10 * 365 * 86_400);
        let times = [
            self.flush_age,
            self.io_timeout,
            self.recheck_after,
            self.slow_after,
            self.rebuild_after,
            self.scrub_every,
            self.clean_after,
        ];
        let problem = if self.memory_bytes < MIN_MEMORY_BYTES {
            format!("the memory budget must be at least {}", ByteSize(MIN_MEMORY_BYTES as u64))
        } else if !(2..=1024).contains(&self.index_fanout) {
            "the index fanout must be from 2 to 1024".to_owned()
        } else if [self.io_timeout, self.recheck_after, self.slow_after].contains(&Duration::ZERO) {
            "the IO timeout, the recheck interval and the limit for slowness must be longer than zero".to_owned()
        } else if times.iter().any(|&time| time > years) {
            "times in the options must be under ten years".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::Invalid(problem))
    }

    pub(crate) fn member(&self, context: &Rc<Context>, disk: Rc<dyn Disk>, label: Label) -> Member {
        Member::new(context.clone(), disk, label, self.io_timeout).slow_after(self.slow_after)
    }

    /// The budget has 32 parts.
    fn parts(&self, count: usize) -> usize {
        self.memory_bytes / 32 * count
    }

    /// For entries that are not on the HDDs yet: those being flushed, and as many again.
    pub(crate) fn buffer_bytes(&self) -> usize {
        self.parts(12)
    }

    pub(crate) fn flush_at_bytes(&self) -> usize {
        self.flush_bytes.min(self.buffer_bytes() / 2)
    }

    /// For all the stripes that are being written.
    pub(crate) fn stripes_bytes(&self) -> usize {
        self.parts(5)
    }

    /// For the catalog and the band table.
    pub(crate) fn metadata_bytes(&self) -> usize {
        self.parts(8)
    }

    pub(crate) fn cache_bytes(&self) -> usize {
        self.parts(2)
    }

    /// For the reads that are under way.
    pub(crate) fn reads_bytes(&self) -> usize {
        self.parts(2)
    }

    /// For the part of a checkpoint that is encoded at once, which is then in memory twice.
    pub(crate) fn link_bytes(&self) -> usize {
        self.parts(1) / 2
    }

    /// For what the cleaner moves at once, and as much again for scrub and rebuild.
    pub(crate) fn upkeep_bytes(&self) -> usize {
        self.parts(1)
    }

    /// For commits that have no answer yet. Most are in the buffer's share too, or the caller's.
    pub(crate) fn queue_bytes(&self) -> usize {
        self.parts(4)
    }

    /// Idle IO buffers are kept only while all buffers together fit in this.
    pub(crate) fn pool_bytes(&self) -> usize {
        self.buffer_bytes() + self.stripes_bytes()
    }
}
