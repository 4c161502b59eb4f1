//! `init` refuses disks that are not fit, before it changes any.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use crate::support::{MIB, Store};

#[test]
fn each_refusal_changes_nothing() {
    let store = Store::tiny();
    store.write("blank", vec![0; 8 * MIB]);
    store.write("spare", vec![0; 8 * MIB]);
    store.write("notes", "not a disk\n");
    store.write("xfs", [&b"XFSB"[..], &vec![0; 8 * MIB]].concat());
    symlink("blank", store.path("soft")).unwrap();
    fs::hard_link(store.path("blank"), store.path("hard")).unwrap();
    let before = store.snapshot();

    for (line, phrases) in [
        ("s", ["a store already", "another folder"]),
        ("notes", ["not a folder", "name a folder"]),
        ("t --data-code 8+2", ["needs 10 HDDs", "narrower code"]),
        ("t --hdd-size 1MiB", ["too small", "it needs"]),
        ("t --ssd blank --ssd spare --testing", ["needs 2 HDDs", "add disks"]),
        ("t --hdd blank --hdd spare --wal-code 1+1 --testing", ["needs SSDs", "add some"]),
        ("t --hdd blank --hdd ./blank --testing", ["named twice", "once"]),
        ("t --hdd new --hdd t/../new --hdd-size 8MiB --testing", ["named twice", "once"]),
        ("t --hdd blank --hdd soft --testing", ["the same disk", "once"]),
        ("t --ssd hard --hdd blank --testing", ["the same disk", "once"]),
        ("t --hdd blank --hdd xfs --testing", ["an XFS file system", "--wipe"]),
        ("t --hdd blank --hdd notes --testing", ["data of an unknown kind", "--wipe"]),
        ("t --hdd blank --hdd s/disks/hdd0 --testing", ["of the Stripelog store", "--wipe"]),
        ("t --hdd xfs --hdd blank --wipe", ["share one device", "--testing"]),
        ("t --hdd blank --hdd new --testing", ["new does not exist", "--hdd-size"]),
        ("t --hdd blank --hdd no/new --hdd-size 8MiB --testing", ["does not exist", "folder"]),
    ] {
        store.run(&format!("init {line}")).fails(1, &phrases);
    }
    let typo = "init t --hdd blank --hdd /dev/no-such-disk --hdd-size 8MiB --testing --dry-run";
    store.run(typo).fails(1, &["does not exist", "name of the device"]);
    let dry_run = store.run("init t --hdd blank --hdd xfs --testing --wipe --dry-run").text();
    assert!(dry_run.contains("Would make"), "{dry_run}");
    assert_eq!(store.snapshot(), before);
}

#[test]
fn wipe_takes_another_stores_disks_but_not_while_it_is_open() {
    let store = Store::tiny();
    let init = "init t --hdd s/disks/hdd0 --hdd s/disks/hdd1 --testing --wipe";
    let writer = store.writer_after("one");
    store.run(init).fails(1, &["in use"]);
    writer.feed(b"").ok();
    store.run(init).ok();
    store.start("append t b").feed(b"new\n").ok();

    assert_eq!(store.run("read s a").text(), "one\n");
    assert!(store.status()["problems"].to_string().contains("another store"));
    assert_eq!(store.run("read t b").text(), "new\n");
}

#[test]
fn disks_in_memory_are_only_for_testing() {
    let (store, memory) = (Store::none(), tempfile::tempdir_in("/dev/shm").unwrap());
    for name in ["a", "b"] {
        fs::File::create(memory.path().join(name)).unwrap().set_len(8 * MIB as u64).unwrap();
    }
    let init = format!("init s --hdd {0}/a --hdd {0}/b", memory.path().display());
    store.run(&init).fails(1, &["lives in memory", "--testing"]);
    store.run(&format!("{init} --testing")).ok();
}

#[test]
fn files_that_others_could_read_become_private() {
    let store = Store::none();
    for name in ["a", "b"] {
        store.write(name, vec![0; 8 * MIB]);
        fs::set_permissions(store.path(name), fs::Permissions::from_mode(0o644)).unwrap();
    }
    store.run("init s --hdd a --hdd b --testing").ok();
    for name in ["a", "b"] {
        assert_eq!(store.path(name).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn an_interrupted_init_does_not_make_leftovers_of_a_later_stores_disks() {
    let store = Store::none();
    fs::create_dir_all(store.path("s/disks")).unwrap();
    store.write("s/stripelog.toml.new-default", "");
    store.run("init s --hdd s/disks/hdd0 --hdd s/disks/hdd1 --hdd-size 8MiB --testing").ok();
    fs::remove_file(store.path("s/stripelog.toml")).unwrap();
    let before = store.snapshot();
    store.run("append s a --create").fails(1, &["of the Stripelog store"]);
    assert_eq!(store.snapshot(), before);
}
