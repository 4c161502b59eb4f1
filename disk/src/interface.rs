//! The traits that separate the engine from the machine.

use std::{io, rc::Rc, time::Duration};

use bytes::Bytes;
use futures_util::future::LocalBoxFuture;

use crate::Buffer;

/// The outcome of an operation that a disk has already started.
///
/// Dropping it cancels nothing: the disk keeps the operation's memory until the operation ends.
pub type Io<T> = LocalBoxFuture<'static, io::Result<T>>;

/// When a completed write survives a power cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// After a later [`Disk::flush`] succeeds.
    Cached,
    /// At once. It makes no other write durable.
    Synchronous,
}

/// A block device or a file, addressed in whole 4 KiB blocks.
///
/// Operations start when they are called, and may complete in any order.
pub trait Disk {
    /// What to call the disk in messages: its path, for a real one.
    fn name(&self) -> &str;

    /// The number of whole blocks.
    fn blocks(&self) -> u64;

    /// Fills `buffer`, which is whole blocks long, starting at `block`.
    fn read(&self, block: u64, buffer: Buffer) -> Io<Buffer>;

    /// Writes `data`, which is whole blocks of a frozen [`Buffer`], starting at `block`.
    fn write(&self, block: u64, data: Bytes, durability: Durability) -> Io<()>;

    /// Makes durable every write that completed before this call, also those of earlier processes.
    fn flush(&self) -> Io<()>;

    /// Says that a range is no longer needed. Its content is undefined afterwards.
    fn discard(&self, block: u64, blocks: u64) -> Io<()>;

    /// For a file that takes space as it is written, what its file system has left. A write that
    /// finds none fails with [`io::ErrorKind::StorageFull`].
    fn spare_bytes(&self) -> Option<u64> {
        None
    }
}

/// Where an open store finds the disks that return or are added.
pub trait Bay {
    /// The names under which the store's disks may be found now.
    fn names(&self) -> Vec<String>;

    /// Opens a disk. It does not wait for one that is in use.
    fn open(&self, name: &str) -> io::Result<Rc<dyn Disk>>;
}

/// A reading of the clock that starts with the machine. Nobody can set it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Uptime {
    /// Differs from one start of a machine to any other. `None` if the system does not say.
    pub boot: Option<u64>,
    /// The time since that start, sleep included.
    pub elapsed: Duration,
}

/// Time and randomness.
pub trait Host {
    /// Time since an arbitrary start. It never goes back.
    fn now(&self) -> Duration;

    /// Microseconds since the Unix epoch. It may jump either way.
    fn wall_clock_micros(&self) -> i64;

    /// How long the machine has been running.
    fn uptime(&self) -> Uptime;

    /// Resolves once [`Host::now`] has reached `deadline`. Dropping it removes the timer.
    fn sleep_until(&self, deadline: Duration) -> LocalBoxFuture<'static, ()>;

    /// Random bits, good enough for identifiers.
    fn random(&self) -> u64;

    /// Notes that a rare branch ran, so that the simulator can prove that it reaches them all.
    fn mark(&self, _branch: &'static str) {}
}
