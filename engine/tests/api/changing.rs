use std::fs::{self, File};

use stripelog_engine::{DiskChange, DiskId, Folder, Health, NewDisk, Store, Tier, Wait};

use crate::support::{entries, store_with_a_record};

#[test]
fn a_disk_is_replaced_while_the_store_is_in_use() {
    let scratch = store_with_a_record();
    let (new, old) = (scratch.path().join("new"), DiskId(6));
    File::create(&new).unwrap().set_len(32 << 20).unwrap();
    let (store, folder) = (Store::open(&scratch).wait().unwrap(), Folder::read(&scratch).unwrap());
    let status = || store.status().wait().unwrap();

    let enlisted = folder.enlist(&NewDisk::new(Tier::Hdd, &new).replaces(old), &status()).unwrap();
    store.change_disks(DiskChange::Replace { old, name: enlisted.name }).wait().unwrap();
    store.log("a").wait().unwrap().append("two").wait().unwrap();
    store.rebuild().wait().unwrap();
    folder.relist(&status()).unwrap();
    assert_eq!(folder.disk_at(&new, &status()), Some(DiskId(12)));
    store.close().wait().unwrap();

    let settings = fs::read_to_string(scratch.path().join("stripelog.toml")).unwrap();
    assert!(settings.contains("{ id = 12, path = \"new\" }") && !settings.contains("hdd0"));
    let store = Store::open(&scratch).wait().unwrap();
    assert_eq!(store.status().wait().unwrap().health, Health::Ok);
    assert_eq!(entries(&store, "a"), ["one", "two"]);
}
