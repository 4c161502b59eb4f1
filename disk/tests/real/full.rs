//! Sparse files on a file system that another program fills.

use std::{fs, io::ErrorKind, os::unix::fs::MetadataExt, path::Path};

use stripelog_disk::{
    Durability::Synchronous,
    real::{Backend, DiskFile},
};

use crate::{root::*, support::*};

on_both_back_ends!(
    ballast_outlasts_a_full_ext4,
    ballast_outlasts_a_full_xfs,
    ballast_outlasts_a_full_tmpfs,
);

#[test]
fn only_a_file_with_holes_depends_on_its_file_system() {
    let spare = |path: &Path| attach(Backend::Threads, path).1.spare_bytes();
    let (_folder, path) = blank_file(DISK_BYTES);
    assert!(spare(&path).is_some_and(|bytes| bytes > 0));
    fs::write(&path, noise(1, DISK_BLOCKS as usize)).unwrap();
    assert_eq!(spare(&path), None);
    let Some(device) = LoopDevice::blank(DISK_BYTES, 512) else { return };
    assert_eq!(spare(&device.path), None);
}

fn ballast_outlasts_a_full_ext4(backend: Backend) {
    let Some(ext4) = Mounted::ext4() else { return };
    check_ballast(backend, &ext4);
}

fn ballast_outlasts_a_full_xfs(backend: Backend) {
    let Some(device) = LoopDevice::blank(300 << 20, 512) else { return };
    let Some(_) = tool("mkfs.xfs -q", &device.path) else { return };
    let Some(xfs) = Mounted::new("xfs", Some(device)) else { return };
    check_ballast(backend, &xfs);
}

fn ballast_outlasts_a_full_tmpfs(backend: Backend) {
    let Some(tmpfs) = Mounted::new("tmpfs -o size=48m", None) else { return };
    check_ballast(backend, &tmpfs);
}

/// Takes all the room, the last scraps too.
fn fill(path: &Path) {
    let file = fs::File::create(path).unwrap();
    let mut at = 0;
    for step in [1 << 20, 4096] {
        while rustix::fs::fallocate(&file, rustix::fs::FallocateFlags::empty(), at, step).is_ok() {
            at += step;
        }
    }
    file.sync_all().unwrap();
}

fn check_ballast(backend: Backend, mounted: &Mounted) {
    let (path, filler) = (mounted.path().join("disk"), mounted.path().join("filler"));
    DiskFile::create(&path, DISK_BYTES).unwrap();
    let (runtime, disk) = attach(backend, &path);
    assert!(disk.spare_bytes().unwrap() > 32 << 20);
    // Dropping the runtime sees the reservation out. The next opening finds it in the file.
    runtime.block_on(disk.flush()).unwrap();
    drop((disk, runtime));
    assert!(path.metadata().unwrap().blocks() * 512 >= 2 << 20);
    fill(&filler);

    let (runtime, disk) = attach(backend, &path);
    assert!(disk.spare_bytes().unwrap() < 1 << 20);
    let write = |at, blocks| runtime.block_on(disk.write(at, noise(at, blocks), Synchronous));
    write(0, 256).unwrap();
    assert_eq!(runtime.block_on(disk.read(0, pool().take_blocks(256))).unwrap()[..], noise(0, 256));
    assert_eq!(write(256, 1024).unwrap_err().kind(), ErrorKind::StorageFull);
    assert_eq!(path.metadata().unwrap().len(), DISK_BYTES);
}
