//! Full is not stuck, whether the store or its file system is full.

use std::{fs, io::Write};

use crate::support::{MIB, SmallFileSystem, Store, assert_same, count_lines, lines};

/// Appends until not even one short line fits, and gives what the log `a` then holds.
fn fill(store: &Store, bytes: usize) -> Vec<u8> {
    let text = lines(1, bytes);
    let append = store.start("append s a").feed(&text);
    let mut kept = store.run("read s a").ok();
    assert_same(&kept, &text[..kept.len()]);
    append.fails(1, &["the store is full", &format!("Stored {} lines", count_lines(&kept))]);
    for length in [MIB, MIB / 16, 4096, 1] {
        let line = [&vec![b'x'; length][..], b"\n"].concat();
        loop {
            let append = store.start("append s a").feed(&line);
            if !append.status.success() {
                append.fails(1, &["the store is full", "Nothing was stored"]);
                break;
            }
            kept.extend(&line);
        }
    }
    kept
}

#[test]
fn a_store_that_is_full_to_the_last_byte_reads_and_takes_writes_after_a_delete() {
    let store = Store::tiny();
    let kept = fill(&store, 60 * MIB);
    assert_same(&store.run("read s a").ok(), &kept);
    let status = store.status();
    assert_eq!((&status["full"], &status["health"]), (&true.into(), &"ok".into()), "{status}");
    assert!(status["next_step"].as_str().unwrap().contains("make room"), "{status}");
    store.run("scrub s").ok();

    store.run("delete s a").ok();
    assert_eq!(store.status()["full"], false);
    store.append("b", lines(2, kept.len() / 2));
}

#[test]
fn a_full_store_can_be_repaired_and_given_retention() {
    let store = Store::tiny();
    let kept = fill(&store, 60 * MIB);
    store.lose(["hdd3"]);
    store.blank("new", 12);
    store.run("disk replace s 9 new").ok();
    assert_eq!(store.status()["hdd_losses"], 2);
    assert_same(&store.run("read s a").ok(), &kept);
    store.run("retain s a --size 1MiB").ok();
    store.append("b", lines(2, kept.len() / 2));
}

#[test]
fn a_file_system_that_another_program_fills_is_a_full_store() {
    let store = Store::none();
    let Some(_mounted) = SmallFileSystem::at(store.path("s"), "256m") else { return };
    store.run("init s --ssd-size 2MiB --hdd-size 64MiB").ok();
    let text = lines(1, MIB);
    store.append("kept", &text);
    store.append("old", lines(2, 100 * MIB));
    let mut filler = fs::File::create(store.path("s/filler")).unwrap();
    while filler.write_all(&text).is_ok() {}

    store.start("append s kept").feed(b"more\n").fails(1, &["the store is full"]);
    assert_same(&store.run("read s kept").ok(), &text);
    let status = store.status();
    assert_eq!((&status["full"], &status["health"]), (&true.into(), &"ok".into()), "{status}");

    store.run("delete s old").ok();
    store.append("kept", &text);
    assert_same(&store.run("read s kept").ok(), &text.repeat(2));
}
