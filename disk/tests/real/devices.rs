//! Block devices and odd file systems. All these tests need root.

use std::{path::Path, thread, time::Duration};

use futures_lite::future::poll_once;
use futures_util::future::try_join_all;
use stripelog_disk::{
    Durability::{Cached, Synchronous},
    real::{Backend, DiskFile, OpenError, Runtime},
};

use crate::{root::*, support::*};

on_both_back_ends!(
    a_drive_with_4_kib_sectors_works,
    a_file_system_without_direct_io_works,
    a_device_is_flushed_just_when_durability_is_asked_for,
    a_direct_file_is_flushed_just_when_durability_is_asked_for,
    a_file_without_direct_io_is_flushed_just_as_well,
    a_full_file_system_fails_the_write,
    a_hung_disk_holds_up_neither_other_disks_nor_the_end_of_the_runtime,
);

fn a_drive_with_4_kib_sectors_works(backend: Backend) {
    let Some(device) = LoopDevice::blank(DISK_BYTES, 4096) else { return };
    let file = DiskFile::open(&device.path).unwrap();
    assert_eq!((file.is_file(), file.is_direct(), file.blocks()), (false, true, DISK_BLOCKS));
    file.wipe_signatures().unwrap();
    file.write_zeros(1..4).unwrap();
    let runtime = Runtime::new(backend).unwrap();
    let disk = runtime.attach(file);
    check_round_trip(&runtime, &*disk);
    runtime.block_on(disk.discard(0, DISK_BLOCKS)).unwrap();
}

fn a_file_system_without_direct_io_works(backend: Backend) {
    let Some(ramfs) = Mounted::new("ramfs", None) else { return };
    let file = DiskFile::create(ramfs.path().join("disk"), DISK_BYTES).unwrap();
    assert!(!file.is_direct());
    let runtime = Runtime::new(backend).unwrap();
    let disk = runtime.attach(file);
    check_round_trip(&runtime, &*disk);
    // Nor can ramfs punch holes.
    runtime.block_on(disk.discard(0, DISK_BLOCKS)).unwrap();
}

fn a_device_is_flushed_just_when_durability_is_asked_for(backend: Backend) {
    let Some(device) = LoopDevice::blank(DISK_BYTES, 512) else { return };
    assert_eq!(count_flushes(backend, &device.path, &device), 0);
}

fn a_direct_file_is_flushed_just_when_durability_is_asked_for(backend: Backend) {
    let Some(ext4) = Mounted::ext4() else { return };
    assert_eq!(count_flushes_of_file(backend, &ext4, true), 0);
}

fn a_file_without_direct_io_is_flushed_just_as_well(backend: Backend) {
    let Some(device) = LoopDevice::blank(64 << 20, 512) else { return };
    let Some(_) = tool("mkfs.ext4 -q -b 4096", &device.path) else { return };
    // With its data in the journal, ext4 does no direct IO.
    let Some(ext4) = Mounted::new("ext4 -o data=journal", Some(device)) else { return };
    assert!(count_flushes_of_file(backend, &ext4, false) < ROUNDS);
}

const ROUNDS: u64 = 20;

fn count_flushes_of_file(backend: Backend, ext4: &Mounted, is_direct: bool) -> u64 {
    let path = ext4.path().join("disk");
    let file = DiskFile::create(&path, DISK_BYTES).unwrap();
    assert_eq!(file.is_direct(), is_direct);
    file.write_zeros(0..ROUNDS).unwrap();
    drop(file);
    count_flushes(backend, &path, ext4.device.as_ref().unwrap())
}

/// Checks that each durable operation flushes, and gives the number that cached writes caused. A
/// loop device has a write cache and no FUA, so the kernel follows a synchronous write with a flush.
fn count_flushes(backend: Backend, path: &Path, device: &LoopDevice) -> u64 {
    let (runtime, disk) = attach(backend, path);
    let flushes_of = |durability, then_flush: bool| {
        let before = device.flushes();
        for block in 0..ROUNDS {
            runtime.block_on(disk.write(block, noise(block, 1), durability)).unwrap();
            if then_flush {
                runtime.block_on(disk.flush()).unwrap();
            }
        }
        device.flushes() - before
    };
    let cached = flushes_of(Cached, false);
    let (flushed, synchronous) = (flushes_of(Cached, true), flushes_of(Synchronous, false));
    println!("flushes in {ROUNDS} writes: {cached} cached, {flushed} flushed, {synchronous} sync");
    assert!(flushed >= ROUNDS && synchronous >= ROUNDS);
    cached
}

fn a_full_file_system_fails_the_write(backend: Backend) {
    let Some(tmpfs) = Mounted::new("tmpfs -o size=1m", None) else { return };
    let runtime = Runtime::new(backend).unwrap();
    let disk = runtime.attach(DiskFile::create(tmpfs.path().join("disk"), DISK_BYTES).unwrap());
    // The first system call is a short write, and only the second fails.
    let error = runtime.block_on(disk.write(0, noise(1, 512), Synchronous)).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
}

fn a_hung_disk_holds_up_neither_other_disks_nor_the_end_of_the_runtime(backend: Backend) {
    let Some(ext4) = Mounted::ext4() else { return };
    let backing_file = ext4.path().join("disk");
    DiskFile::create(&backing_file, DISK_BYTES).unwrap();
    let Some(device) = LoopDevice::over(&backing_file, 512) else { return };
    let (_folder, healthy_path) = blank_file(DISK_BYTES);
    let (runtime, healthy) = attach(backend, &healthy_path);
    let hung = runtime.attach(DiskFile::open(&device.path).unwrap());
    let host = runtime.host();

    let Some(frozen) = ext4.freeze() else { return };
    let mut write = hung.write(0, noise(1, 1), Synchronous);
    runtime.block_on(host.sleep_until(host.now() + Duration::from_millis(50)));
    // Each of these takes up a thread, of the kernel's or of ours.
    let flushes: Vec<_> = (0..64).map(|_| hung.flush()).collect();
    check_round_trip(&runtime, &*healthy);

    let (send, wake) = futures_channel::oneshot::channel();
    thread::spawn(|| {
        thread::sleep(Duration::from_millis(50));
        send.send(())
    });
    runtime.block_on(wake).unwrap();
    assert!(runtime.block_on(poll_once(&mut write)).is_none());

    drop((runtime, healthy, hung));
    DiskFile::open(&healthy_path).unwrap();
    assert!(matches!(DiskFile::open(&device.path), Err(OpenError::Locked { .. })));

    drop(frozen);
    futures_lite::future::block_on(try_join_all(flushes.into_iter().chain([write]))).unwrap();
    let (runtime, disk) = attach(backend, &device.path);
    assert!(*runtime.block_on(disk.read(0, pool().take_blocks(1))).unwrap() == noise(1, 1));
}

#[test]
fn a_mounted_device_is_locked() {
    let Some(ext4) = Mounted::ext4() else { return };
    let opened = DiskFile::open(&ext4.device.as_ref().unwrap().path);
    assert!(matches!(opened, Err(OpenError::Locked { .. })));
}

#[test]
fn a_device_without_a_medium_is_absent() {
    let Some(device) = LoopDevice::blank(0, 512) else { return };
    assert!(matches!(DiskFile::open(&device.path), Err(OpenError::Absent { .. })));
}
