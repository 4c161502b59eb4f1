use std::fs;

use stripelog_engine::{DiskState, Error, Folder, FolderError, Health, Store, Wait};

use crate::support::{edit_settings, entries, scratch, store_with_a_record};

#[test]
fn a_missing_store_is_an_error() {
    let opened = Store::open(scratch()).wait();
    assert!(matches!(opened, Err(Error::Folder(FolderError::NoStore(_)))), "{opened:?}");
}

#[test]
fn a_store_is_locked_until_it_is_closed() {
    let folder = store_with_a_record();
    let first = Store::open(&folder).wait().unwrap();
    let second = Store::open(&folder).wait();
    assert!(matches!(second, Err(Error::Folder(FolderError::InUse(_)))), "{second:?}");
    first.close().wait().unwrap();
    for disk in fs::read_dir(folder.path().join("disks")).unwrap() {
        fs::File::open(disk.unwrap().path()).unwrap().try_lock().unwrap();
    }
}

#[test]
fn a_moved_folder_opens_with_its_disks_swapped_and_listed_twice() {
    let (folder, elsewhere) = (store_with_a_record(), scratch());
    let moved = elsewhere.path().join("moved");
    fs::rename(&folder, &moved).unwrap();
    for (from, to) in [("ssd0", "spare"), ("hdd3", "ssd0"), ("spare", "hdd3")] {
        fs::rename(moved.join("disks").join(from), moved.join("disks").join(to)).unwrap();
    }
    edit_settings(&moved, |text| text.replace("hdds = [", "hdds = [\"./disks/../disks/hdd1\","));
    let store = Store::open(&moved).wait().unwrap();
    assert_eq!(store.status().wait().unwrap().health, Health::Ok);
    assert_eq!(entries(&store, "a"), ["one"]);
}

#[test]
fn a_missing_disk_is_reported_with_its_path() {
    let folder = store_with_a_record();
    let gone = folder.path().join("disks/hdd2");
    fs::remove_file(&gone).unwrap();
    let store = Store::open(&folder).wait().unwrap();
    let (status, folder) = (store.status().wait().unwrap(), Folder::read(&folder).unwrap());
    assert_eq!(status.health, Health::Degraded);
    for places in [folder.locate(&status), folder.locate_by_labels()] {
        let missing = places.into_iter().filter(|place| place.state == DiskState::Missing);
        let missing: Vec<_> = missing.map(|place| (place.id.0, place.path)).collect();
        assert_eq!(missing, [(8, Some(gone.clone()))]);
    }
}
