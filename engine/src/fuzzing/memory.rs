//! Disks that answer at once and a clock that stands still, so that one input takes microseconds.

use std::{
    cell::{Cell, RefCell},
    future::{pending, ready},
    pin::pin,
    rc::Rc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use bytes::Bytes;
use futures_util::{FutureExt, future::LocalBoxFuture};
use rustc_hash::FxHashMap;
use stripelog_disk::{Bay, Buffer, Disk, Durability, Host, Io, Uptime};
use stripelog_ec::block::BLOCK_BYTES;

const DISK_BLOCKS: u64 = 512;

#[derive(Clone, Default)]
pub(super) struct MemoryDisk(RefCell<FxHashMap<u64, Bytes>>);

fn blocks_from(first: u64, count: u64) -> std::ops::Range<u64> {
    assert!(count > 0 && first + count <= DISK_BLOCKS, "the engine went off the disk");
    first..first + count
}

impl MemoryDisk {
    pub fn put(&self, first: u64, data: Bytes) {
        let blocks = blocks_from(first, (data.len() / BLOCK_BYTES) as u64);
        let contents = data.chunks(BLOCK_BYTES).map(|block| data.slice_ref(block));
        self.0.borrow_mut().extend(blocks.zip(contents));
    }
}

impl Disk for MemoryDisk {
    fn name(&self) -> &str {
        "memory"
    }

    fn blocks(&self) -> u64 {
        DISK_BLOCKS
    }

    fn read(&self, first: u64, mut buffer: Buffer) -> Io<Buffer> {
        let blocks = blocks_from(first, (buffer.len() / BLOCK_BYTES) as u64);
        for (at, out) in blocks.zip(buffer.chunks_mut(BLOCK_BYTES)) {
            match self.0.borrow().get(&at) {
                Some(block) => out.copy_from_slice(block),
                None => out.fill(0),
            }
        }
        ready(Ok(buffer)).boxed_local()
    }

    fn write(&self, first: u64, data: Bytes, _: Durability) -> Io<()> {
        self.put(first, data);
        ready(Ok(())).boxed_local()
    }

    fn flush(&self) -> Io<()> {
        ready(Ok(())).boxed_local()
    }

    fn discard(&self, first: u64, count: u64) -> Io<()> {
        let blocks = blocks_from(first, count);
        self.0.borrow_mut().retain(|at, _| !blocks.contains(at));
        ready(Ok(())).boxed_local()
    }
}

pub(super) struct EmptyBay;

impl Bay for EmptyBay {
    fn names(&self) -> Vec<String> {
        Vec::new()
    }

    fn open(&self, _: &str) -> std::io::Result<Rc<dyn Disk>> {
        Err(std::io::ErrorKind::NotFound.into())
    }
}

#[derive(Default)]
pub(super) struct StillHost(Cell<u64>);

impl Host for StillHost {
    fn now(&self) -> Duration {
        Duration::ZERO
    }

    fn wall_clock_micros(&self) -> i64 {
        1 << 50
    }

    fn uptime(&self) -> Uptime {
        Uptime::default()
    }

    fn sleep_until(&self, _: Duration) -> LocalBoxFuture<'static, ()> {
        pending().boxed_local()
    }

    fn random(&self) -> u64 {
        self.0.replace(self.0.get() + 1)
    }
}

pub(super) fn host() -> Rc<dyn Host> {
    Rc::new(StillHost::default())
}

/// Polls `future` to its end. Nothing here ever has to wait, so a future that goes on has hung.
pub(super) fn finish<T>(future: impl Future<Output = T>) -> T {
    const MAX_POLLS: usize = 100_000;
    let (mut future, cx) = (pin!(future), &mut Context::from_waker(Waker::noop()));
    let outcome = (0..MAX_POLLS).find_map(|_| match future.as_mut().poll(cx) {
        Poll::Ready(outcome) => Some(outcome),
        Poll::Pending => None,
    });
    outcome.expect("the engine hangs")
}
