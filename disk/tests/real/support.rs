//! What the tests share.

use std::{
    io::Write,
    path::{Path, PathBuf},
    rc::Rc,
};

use bytes::Bytes;
use futures_util::future::try_join_all;
use stripelog_disk::{
    BufferPool, Disk, Durability,
    real::{Backend, DiskFile, Runtime},
};
use stripelog_ec::block::BLOCK_BYTES;
use tempfile::TempDir;

pub const DISK_BYTES: u64 = 8 << 20;
pub const DISK_BLOCKS: u64 = DISK_BYTES / BLOCK_BYTES as u64;

/// Goes around the test harness, which would hide the words of a test that passes.
pub fn say(what: &str) {
    let line = format!("{}: {what}\n", std::thread::current().name().unwrap_or("test"));
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

pub fn has_io_uring() -> bool {
    Runtime::new(Backend::IoUring).inspect_err(|error| say(&format!("skipped: {error}"))).is_ok()
}

/// A folder, and the path of a blank disk in it.
pub fn blank_file(bytes: u64) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("disk");
    DiskFile::create(&path, bytes).unwrap();
    (folder, path)
}

pub fn attach(backend: Backend, path: &Path) -> (Runtime, Rc<dyn Disk>) {
    let runtime = Runtime::new(backend).unwrap();
    let disk = runtime.attach(DiskFile::open(path).unwrap());
    (runtime, disk)
}

pub fn pool() -> BufferPool {
    BufferPool::new(0)
}

pub fn noise(seed: u64, blocks: usize) -> Bytes {
    let mut buffer = pool().take_blocks(blocks);
    fastrand::Rng::with_seed(seed).fill(&mut buffer);
    buffer.freeze()
}

/// Fills a disk with far more operations at once than a ring has entries, and reads it back.
pub fn check_round_trip(runtime: &Runtime, disk: &dyn Disk) {
    let blocks = disk.blocks() as usize;
    let content = noise(7, blocks);
    let pieces = |step: usize| (0..blocks).step_by(step).map(move |at| (at, step.min(blocks - at)));
    runtime.block_on(async {
        let writes = pieces(3).map(|(at, len)| {
            let durability = if at % 7 == 0 { Durability::Synchronous } else { Durability::Cached };
            let data = content.slice(at * BLOCK_BYTES..(at + len) * BLOCK_BYTES);
            disk.write(at as u64, data, durability)
        });
        try_join_all(writes).await.unwrap();
        disk.flush().await.unwrap();
        for step in [2, blocks] {
            let reads = pieces(step).map(|(at, len)| disk.read(at as u64, pool().take_blocks(len)));
            let buffers = try_join_all(reads).await.unwrap();
            assert!(buffers.iter().flat_map(|buffer| buffer.iter()).eq(&content));
        }
    });
}
