//! What a later release wrote is refused, and left as it is.

use std::{fs, os::unix::fs::FileExt};

use stripelog_ec::block::{self, BLOCK_BYTES, Identity, Kind};

use crate::support::Store;

fn assert_refused(store: &Store, culprit: &str) {
    let before = store.snapshot();
    for line in ["append s a --create", "read s a", "status s"] {
        store.run(line).fails(1, &[culprit, "format version 9", "upgrade"]);
    }
    assert_eq!(store.snapshot(), before);
}

#[test]
fn in_the_settings() {
    let store = Store::tiny();
    let settings = fs::read_to_string(store.path("s/stripelog.toml")).unwrap();
    store.write("s/stripelog.toml", settings.replace("format = 1", "format = 9\nshelves = 2"));
    assert_refused(&store, "stripelog.toml");
}

#[test]
fn on_one_disk() {
    let store = Store::tiny();
    let disk = fs::File::options().read(true).write(true).open(store.path("s/disks/hdd4")).unwrap();
    let mut label = vec![0; BLOCK_BYTES];
    disk.read_exact_at(&mut label, 0).unwrap();
    label[8..12].copy_from_slice(&9u32.to_le_bytes());
    let identity =
        Identity { kind: Kind::Label, store: 0, epoch: 0, owner: 0, shard: 0, position: 0 };
    block::seal(&mut label, &identity, [0; 12]);
    disk.write_all_at(&label, 0).unwrap();
    assert_refused(&store, "hdd4");
}
