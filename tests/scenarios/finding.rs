//! The disks are the whole store. These tests always name where to look.

use std::fs;

use crate::support::Store;

#[test]
fn a_lost_folder_is_made_again_from_the_labels() {
    let store = Store::tiny();
    store.append("a", "one\n");
    let id = store.status()["id"].as_str().unwrap().to_owned();
    fs::rename(store.path("s/disks"), store.path("shelf")).unwrap();
    fs::remove_dir_all(store.path("s")).unwrap();
    store.run("read s a").fails(1, &["no store", "stripelog find"]);
    store.run("init t --ssd-size 2MiB --hdd-size 12MiB").ok();
    store.write("shelf/notes", "not a disk");

    let before = store.snapshot();
    store.run("find s shelf/notes").fails(1, &["no Stripelog disk was found"]);
    let both = store.run("find s shelf t/disks");
    assert!(both.status.code() == Some(1) && both.stderr.contains("--id"), "{}", both.stderr);
    assert_eq!(String::from_utf8(both.stdout).unwrap().matches(&id).count(), 12);
    assert!(store.run(&format!("find t shelf --id {id}")).stderr.contains("holds another store"));
    assert_eq!(store.snapshot(), before);

    store.run(&format!("find s shelf t/disks --id {id}")).ok();
    assert!(
        store.snapshot().iter().filter(|(path, sum)| before.get(*path) == Some(sum)).count()
            == before.len()
    );
    assert_eq!(store.run("read s a").text(), "one\n");
    assert_eq!(store.status()["health"], "ok");
    store.blank("new", 12);
    store.run("disk add s --hdd new").ok();
}

#[test]
fn a_disk_that_moved_is_listed_at_its_new_path_and_a_copy_is_not() {
    let store = Store::tiny();
    store.write("s/stripelog.toml", store.settings() + "memory = \"64MiB\" # mine\n");
    fs::rename(store.path("s/disks/hdd1"), store.path("moved")).unwrap();
    fs::copy(store.path("s/disks/hdd2"), store.path("copy")).unwrap();
    assert!(store.run("find s s/disks copy").stderr.contains("both claim to be disk 8"));
    store.run("find s moved copy").ok();
    assert_eq!(store.status()["health"], "ok");
    let settings = store.settings();
    assert!(settings.ends_with("# mine\n") && !settings.contains("hdd1"), "{settings}");
}
