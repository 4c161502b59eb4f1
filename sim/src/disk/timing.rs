//! How long a disk takes over an operation.

use std::{ops::Range, time::Duration};

use fastrand::Rng;
use stripelog_disk::Tier;

/// What a disk is asked to do, and on which blocks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// A read.
    Read(Range<u64>),
    /// A write into the cache.
    Write(Range<u64>),
    /// A write that is durable when it completes.
    SynchronousWrite(Range<u64>),
    /// A flush of the cache.
    Flush,
    /// A discard.
    Discard(Range<u64>),
}

/// A model of a disk's speed.
pub trait Timing {
    /// When an operation that starts `now` completes.
    fn completion(&mut self, now: Duration, access: &Access, rng: &mut Rng) -> Duration;
}

/// Independent random delays, so that operations complete in every order.
pub struct Jitter(pub Tier);

impl Timing for Jitter {
    fn completion(&mut self, now: Duration, _: &Access, rng: &mut Rng) -> Duration {
        let usual_micros = if self.0 == Tier::Ssd { 200 } else { 2000 };
        let longest_micros = if rng.u8(..16) == 0 { 20 * usual_micros } else { usual_micros };
        now + Duration::from_micros(rng.u64(1..longest_micros))
    }
}

/// As an HDD's [`Jitter`], but some blocks take far longer, so that much else happens meanwhile.
#[derive(Clone, Debug, Default)]
pub struct Lopsided {
    /// The blocks that are slow to write.
    pub writes: Range<u64>,
    /// The blocks that are sometimes slow to read.
    pub reads: Range<u64>,
}

impl Timing for Lopsided {
    fn completion(&mut self, now: Duration, access: &Access, rng: &mut Rng) -> Duration {
        let is_slow = match access {
            Access::Write(blocks) => self.writes.contains(&blocks.start),
            Access::Read(blocks) => self.reads.contains(&blocks.start) && rng.u8(..4) == 0,
            _ => false,
        };
        let extra_millis = if is_slow { rng.u64(20..60) } else { 0 };
        Jitter(Tier::Hdd).completion(now, access, rng) + Duration::from_millis(extra_millis)
    }
}
