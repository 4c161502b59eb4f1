//! Creating, opening and locking files.

use std::{
    fs::{self, File},
    os::unix::fs::MetadataExt,
    thread,
};

use rustix::fs::{CWD, FileType, Mode};
use stripelog_disk::{
    Durability,
    real::{Backend, DiskFile, OpenError},
};

use crate::support::*;

on_both_back_ends!(the_lock_is_free_as_soon_as_the_runtime_and_the_disk_are_dropped);

fn the_lock_is_free_as_soon_as_the_runtime_and_the_disk_are_dropped(backend: Backend) {
    let (_folder, path) = blank_file(DISK_BYTES);
    let try_lock = || {
        let file = File::open(&path).unwrap();
        file.try_lock().is_ok() && file.unlock().is_ok()
    };
    for round in 0..20 {
        let (runtime, disk) = attach(backend, &path);
        runtime.block_on(disk.write(0, noise(round, 1), Durability::Cached)).unwrap();
        runtime.block_on(disk.flush()).unwrap();
        assert!(!try_lock());
        drop((runtime, disk));
        assert!(try_lock());
    }
}

#[test]
fn a_new_file_is_sparse_and_private_and_replaces_nothing() {
    let (folder, path) = blank_file(1 << 30);
    let error = DiskFile::create(&path, 4096).unwrap_err();
    assert!(error.to_string().ends_with("choose another path, or remove what is there"), "{error}");
    let metadata = fs::metadata(&path).unwrap();
    assert_eq!((metadata.len(), metadata.mode() & 0o777), (1 << 30, 0o600));
    assert!(metadata.blocks() < 1024);

    let error = DiskFile::create(folder.path().join("no/disk"), 4096).unwrap_err();
    assert!(error.to_string().ends_with("create its folder first"), "{error}");
}

#[test]
fn a_held_file_is_locked_under_every_name_until_it_is_let_go() {
    let (folder, path) = blank_file(DISK_BYTES);
    let link = folder.path().join("link");
    fs::hard_link(&path, &link).unwrap();
    let held = DiskFile::open(&path).unwrap();
    assert!(matches!(DiskFile::open(&link), Err(OpenError::Locked { path }) if path == link));

    let waiter = thread::spawn(|| DiskFile::open(link));
    drop(held);
    assert!(waiter.join().unwrap().unwrap().is_file());
}

#[test]
fn a_missing_disk_is_told_from_a_wrong_path() {
    let (folder, file) = blank_file(DISK_BYTES);
    let (gone, pipe) = (folder.path().join("gone"), folder.path().join("pipe"));
    let error = DiskFile::open(&gone).unwrap_err();
    assert!(matches!(error, OpenError::Absent { .. }));
    assert!(error.to_string().starts_with(gone.to_str().unwrap()));

    rustix::fs::mknodat(CWD, &pipe, FileType::Fifo, Mode::RWXU, 0).unwrap();
    for wrong in [folder.path(), &pipe, &file.join("below")] {
        assert!(matches!(DiskFile::open(wrong), Err(OpenError::Other { .. })), "{wrong:?}");
    }
}

#[test]
fn zeros_written_in_advance_take_up_their_range_and_no_more() {
    let (_folder, path) = blank_file(DISK_BYTES);
    let file = DiskFile::open(&path).unwrap();
    file.write_zeros(0..300).unwrap();
    assert!(fs::metadata(&path).unwrap().blocks() * 512 >= 300 * 4096);

    let mut expected = vec![1; DISK_BYTES as usize];
    fs::write(&path, &expected).unwrap();
    file.write_zeros(2..600).unwrap();
    assert!(file.write_zeros(DISK_BLOCKS - 1..DISK_BLOCKS + 1).is_err());
    expected[2 * 4096..600 * 4096].fill(0);
    assert!(fs::read(&path).unwrap() == expected);
}
