//! Reads, writes and discards on files.

use std::{fs, io::ErrorKind, os::unix::fs::MetadataExt};

use stripelog_disk::{Durability::Cached, real::Backend};

use crate::support::*;

on_both_back_ends!(
    what_is_written_is_read_back,
    io_past_the_end_fails_and_the_file_does_not_grow,
    reading_a_file_that_has_shrunk_fails,
    io_of_less_than_whole_blocks_is_refused,
    a_discard_frees_its_range_and_no_more,
    a_write_lands_though_its_future_and_the_runtime_are_dropped,
    a_disk_that_outlives_its_runtime_fails,
);

fn what_is_written_is_read_back(backend: Backend) {
    let (_folder, path) = blank_file(DISK_BYTES + 100);
    let (runtime, disk) = attach(backend, &path);
    assert_eq!(runtime.backend(), backend);
    assert_eq!((disk.name(), disk.blocks()), (path.to_str().unwrap(), DISK_BLOCKS));
    check_round_trip(&runtime, &*disk);
}

fn io_past_the_end_fails_and_the_file_does_not_grow(backend: Backend) {
    let (_folder, path) = blank_file(DISK_BYTES);
    let (runtime, disk) = attach(backend, &path);
    for block in [DISK_BLOCKS - 1, DISK_BLOCKS, 1 << 52, u64::MAX] {
        assert!(runtime.block_on(disk.read(block, pool().take_blocks(2))).is_err());
        assert!(runtime.block_on(disk.write(block, noise(1, 2), Cached)).is_err());
        assert!(runtime.block_on(disk.discard(block, 2)).is_err());
    }
    assert!(fs::read(&path).unwrap() == vec![0; DISK_BYTES as usize]);
}

fn reading_a_file_that_has_shrunk_fails(backend: Backend) {
    let (_folder, path) = blank_file(DISK_BYTES);
    let (runtime, disk) = attach(backend, &path);
    fs::OpenOptions::new().write(true).open(&path).unwrap().set_len(8192).unwrap();
    let error = runtime.block_on(disk.read(0, pool().take_blocks(3))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::UnexpectedEof);
}

fn io_of_less_than_whole_blocks_is_refused(backend: Backend) {
    let (_folder, path) = blank_file(DISK_BYTES);
    let (runtime, disk) = attach(backend, &path);
    for part in [0..512, 512..4608] {
        let error = runtime.block_on(disk.write(0, noise(1, 2).slice(part), Cached)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
    }
    assert!(runtime.block_on(disk.read(0, pool().take(0))).unwrap().is_empty());
}

fn a_discard_frees_its_range_and_no_more(backend: Backend) {
    let (_folder, path) = blank_file(DISK_BYTES);
    let (runtime, disk) = attach(backend, &path);
    let (data, used_bytes) = (noise(1, 1024), || fs::metadata(&path).unwrap().blocks() * 512);
    runtime.block_on(disk.write(0, data.clone(), Cached)).unwrap();
    let before = used_bytes();
    runtime.block_on(disk.discard(1, 1022)).unwrap();
    assert!(used_bytes() < before / 2);

    let left = runtime.block_on(disk.read(0, pool().take_blocks(1024))).unwrap();
    assert!(left[..4096] == data[..4096] && left[1023 * 4096..] == data[1023 * 4096..]);
    assert_eq!(fs::metadata(&path).unwrap().len(), DISK_BYTES);
}

fn a_write_lands_though_its_future_and_the_runtime_are_dropped(backend: Backend) {
    let (_folder, path) = blank_file(DISK_BYTES);
    let (runtime, disk) = attach(backend, &path);
    for block in 0..100 {
        drop(disk.write(block, noise(block, 1), Cached));
        drop(disk.read(100 + block, pool().take_blocks(1)));
    }
    drop((disk, runtime));

    // It opens only once the last operation has let go of the file.
    let (runtime, disk) = attach(backend, &path);
    let landed = runtime.block_on(disk.read(0, pool().take_blocks(100))).unwrap();
    assert!(landed.chunks(4096).zip(0..).all(|(bytes, block)| bytes == noise(block, 1)));
}

fn a_disk_that_outlives_its_runtime_fails(backend: Backend) {
    let (_folder, path) = blank_file(DISK_BYTES);
    let (runtime, disk) = attach(backend, &path);
    let earlier = disk.flush();
    drop(runtime);
    futures_lite::future::block_on(earlier).unwrap();
    let error = futures_lite::future::block_on(disk.flush()).unwrap_err();
    assert_eq!(error.to_string(), "the disk's runtime has stopped");
}
