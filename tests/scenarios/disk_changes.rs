//! Disks come and go, and the data stays.

use std::{fs, process::Command};

use serde_json::Value;

use crate::support::{MIB, Store, assert_same, lines};

fn filled() -> (Store, Vec<u8>) {
    let (store, text) = (Store::tiny(), lines(1, 12 * MIB));
    store.append("a", &text);
    (store, text)
}

#[track_caller]
fn assert_whole(store: &Store, hdds: &[u64]) {
    let status = store.status();
    assert!(
        status["problems"] == Value::Array(Vec::new()) && status["hdd_losses"] == 2,
        "{status}"
    );
    let disks = status["disks"].as_array().unwrap().iter().filter(|disk| disk["tier"] == "hdd");
    assert_eq!(disks.map(|disk| disk["id"].as_u64().unwrap()).collect::<Vec<_>>(), hdds);
    assert_eq!(store.settings().matches("path =").count(), 6 + hdds.len(), "{}", store.settings());
}

#[test]
fn two_are_lost_and_replaced_and_then_two_others_are_lost() {
    let (store, text) = filled();
    store.write("s/stripelog.toml", store.settings().replace("hdd2\",", "hdd2\", # bay 3"));
    store.lose(["hdd0", "hdd1"]);
    let status = store.status();
    assert_eq!(status["hdd_losses"], 0);
    let step = format!("`stripelog disk replace {} 7 NEW`", store.path("s").display());
    assert!(status["next_step"].as_str().unwrap().contains(&step), "{status}");

    store.blank("new", 12);
    store.run("disk replace s 6 new").ok();
    assert_eq!(store.status()["hdd_losses"], 1);
    // The second goes into the bay of the old one.
    store.blank("s/disks/hdd1", 16);
    store.run("disk replace s s/disks/hdd1 s/disks/hdd1").ok();
    assert_whole(&store, &[8, 9, 10, 11, 12, 13]);
    assert!(store.settings().contains("hdd2\" }, # bay 3"), "{}", store.settings());

    store.lose(["hdd2", "hdd5"]);
    assert_same(&store.run("read s a").ok(), &text);
}

#[test]
fn a_missing_disk_is_named_by_its_own_path_after_changes() {
    let (store, _) = filled();
    store.blank("new", 12);
    store.run("disk replace s s/disks/hdd0 new").ok();
    for (id, path) in [(12, "new"), (7, "s/disks/hdd1"), (11, "s/disks/hdd5"), (9, "s/disks/hdd3")]
    {
        fs::remove_file(store.path(path)).unwrap();
        let status = store.status();
        let disk = status["disks"].as_array().unwrap().iter().find(|it| it["id"] == id).unwrap();
        assert_eq!(disk["state"], "missing");
        assert_eq!(disk["path"], store.path(path).to_str().unwrap());
    }
}

#[test]
fn a_removed_disk_is_not_needed_and_can_join_again() {
    let (store, text) = filled();
    store.run("disk remove s 8").fails(1, &["needs 6", "replace the disk"]);
    store.blank("new", 12);
    store.run("disk add s --hdd new").ok();
    store.run("disk remove s s/disks/hdd2").ok();
    assert_whole(&store, &[6, 7, 9, 10, 11, 12]);
    store.run("disk add s --hdd s/disks/hdd2").ok();
    assert_whole(&store, &[6, 7, 9, 10, 11, 12, 13]);
    store.lose(["hdd0", "hdd1"]);
    assert_same(&store.run("read s a").ok(), &text);
}

#[test]
fn a_replacement_that_is_killed_goes_on_when_it_is_run_again() {
    let (store, text) = filled();
    store.lose(["hdd4"]);
    store.blank("new", 12);
    store.kill_until_done("disk replace s 10 new", || {
        assert_same(&store.run("read s a").ok(), &text);
    });
    assert_eq!(store.status()["disks"].as_array().unwrap().len(), 12);
    assert_eq!(store.status()["health"], "ok");
    store.lose(["hdd0", "hdd1"]);
    assert_same(&store.run("read s a").ok(), &text);
}

#[test]
fn an_unfit_disk_is_refused_and_left_as_it_was() {
    let store = Store::tiny();
    store.run("init t --ssd-size 2MiB --hdd-size 12MiB").ok();
    store.write("s/stripelog.toml", store.settings().replace("testing = true", ""));
    store.blank("blank", 12);
    store.write("xfs", [&b"XFSB"[..], &vec![0; 12 * MIB]].concat());
    store.blank("small", 2);
    // Opening the store writes to its own disks.
    let others = || {
        let mut files = store.snapshot();
        files.retain(|path, _| !path.starts_with(store.path("s/disks")));
        files
    };
    let before = others();
    for (line, phrases) in [
        ("add s --hdd nothing", ["does not exist", "truncate"]),
        ("add s --hdd t", ["neither a regular file", "name a file"]),
        ("add s --hdd s/disks/hdd0 --wipe", ["is disk 6 of this store", "another disk"]),
        ("replace s 7 s/disks/hdd0 --wipe", ["is disk 6 of this store", "another disk"]),
        ("replace s 6 s/disks/hdd1 --wipe", ["is disk 7 of this store", "another disk"]),
        ("add s --ssd s/stripelog.toml --wipe", ["kept for the store's settings", "another"]),
        ("add s --hdd xfs --testing", ["an XFS file system", "--wipe"]),
        ("add s --hdd t/disks/hdd0 --testing", ["of the Stripelog store", "--wipe"]),
        ("replace s 6 xfs --wipe", ["share one device", "--testing"]),
        ("add s --hdd small --testing", ["too small", "it needs"]),
        ("replace s 99 blank --testing", ["no disk 99", "stripelog status s"]),
        ("remove s blank", ["no disk blank", "stripelog status s"]),
    ] {
        store.run(&format!("disk {line}")).fails(1, &phrases);
        assert_eq!(others(), before, "{line}");
    }
    store.run("disk add s --hdd blank --ssd xfs").fails(2, &["cannot be used with"]);
    store.run("disk add s --hdd xfs --wipe --testing").ok();
    assert_whole(&store, &[6, 7, 8, 9, 10, 11, 12]);
}

#[test]
fn a_copy_of_the_folder_does_not_use_the_originals_disks() {
    let (store, text) = filled();
    let copy = |to| {
        assert!(
            Command::new("cp")
                .arg("-a")
                .args([store.path("s"), store.path(to)])
                .status()
                .unwrap()
                .success()
        )
    };
    copy("whole");
    fs::File::create(store.path("new")).unwrap().set_len(12 * MIB as u64).unwrap();
    store.run("disk replace s 6 new").ok();
    copy("partial");
    store.run("delete partial a").fails(1, &["is a copy of", "new"]);
    store.run("disk add whole --hdd new").fails(1, &["--wipe"]);
    store.run("delete whole a").ok();
    fs::rename(store.path("s"), store.path("moved")).unwrap();
    assert_same(&store.run("read moved a").ok(), &text);
}

#[test]
fn a_replacement_that_is_too_small_is_refused_before_it_is_wiped() {
    let store = Store::sized("2MiB", "64MiB");
    store.append("a", lines(1, 40 * MIB));
    store.write("new", vec![7; 10 * MIB]);
    store.run("disk replace s 6 new --wipe").fails(1, &["too small"]);
    assert_same(&fs::read(store.path("new")).unwrap(), &vec![7; 10 * MIB]);
}

#[test]
fn a_mirror_that_lost_a_side_asks_for_a_new_disk_and_then_takes_writes() {
    let store = Store::tiny();
    store.run("init m --hdd left --hdd right --hdd-size 64MiB --testing").ok();
    store.write("text", "one\ntwo\n");
    store.run("append m a text").ok();
    fs::remove_file(store.path("left")).unwrap();
    store.run("append m a text").fails(1, &["safe writes need 2"]);
    let status = String::from_utf8(store.run("status m").stdout).unwrap();
    assert!(status.contains("0 NEW`") && !status.contains("salvage"), "{status}");

    store.blank("new", 64);
    store.run("disk replace m 0 new --testing").ok();
    store.run("append m a text").ok();
    assert_eq!(store.run("read m a").text(), "one\ntwo\none\ntwo\n");
}

#[test]
fn a_disk_with_a_root_and_no_label_is_taken_only_if_it_is_no_member() {
    let store = Store::tiny();
    let unlabel = |name: &str| {
        let mut bytes = fs::read(store.path(name)).unwrap();
        bytes[..64 << 10].fill(0);
        store.write(name, bytes);
    };
    store.blank("new", 12);
    store.run("disk add s --hdd new").ok();
    store.run("disk remove s new").ok();
    // As a kill leaves it just before it would have joined.
    unlabel("new");
    store.run("disk add s --hdd new").ok();
    assert_whole(&store, &[6, 7, 8, 9, 10, 11, 13]);

    unlabel("new");
    store.run("disk add s --hdd new").fails(1, &["data of an unknown kind", "--wipe"]);
}
