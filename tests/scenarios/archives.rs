//! An export, imported, is the same store again, whatever its shape.

use std::{io::Write, thread, time::Duration, time::Instant};

use stripelog_engine::Wait;

use crate::support::{MIB, Store, assert_same, fill_with_samples, inventory, lines, with_store};

fn inventory_of(store: &Store) -> String {
    with_store(store.path("s"), inventory)
}

#[test]
fn a_degraded_store_moves_whole_into_one_of_another_shape() {
    let (source, target) = (Store::new(), Store::none());
    with_store(source.path("s"), |store| fill_with_samples(store, 9 * MIB));
    source.append("lines", lines(1, 20 * MIB));
    let expected = inventory_of(&source);
    source.lose(["hdd0", "hdd4", "ssd1"]);
    let archive = source.run("export s").ok();

    let hdds = "--hdd a --hdd b --hdd c --hdd-size 64MiB";
    target.run(&format!("init s --ssd x --ssd y --ssd-size 8MiB {hdds} --testing")).ok();
    for _ in 0..2 {
        target.start("import s").feed(&archive).ok();
        assert_eq!(inventory_of(&target), expected);
    }
    let status = target.status();
    assert!(status["ssd"]["payload"].as_u64().unwrap() < archive.len() as u64 / 8, "{status}");
}

#[test]
fn a_later_export_of_named_logs_extends_their_copies() {
    let (source, target) = (Store::tiny(), Store::tiny());
    source.append("other", "not wanted\n");
    for line in ["one\n", "two\n"] {
        source.append("a", line);
        target.start("import s").feed(&source.run("export s a a/0").ok()).ok();
    }
    assert_eq!(target.log_names(), ["a/0"]);
    assert_eq!(target.run("read s a").text(), "one\ntwo\n");
    source.run("export s a b").fails(1, &["no log named \"b/0\""]);
}

#[test]
fn a_name_that_means_something_else_stops_it_before_any_change() {
    let (source, target) = (Store::tiny(), Store::tiny());
    source.append("a", "one\n");
    source.append("b", "one\ntwo\n");
    target.append("b", "one\n");
    for (store, value) in [(&source, "1"), (&target, "22")] {
        with_store(store.path("s"), |store| {
            store.commit().put_key("k", value).put_blob("x", value).wait().unwrap();
        });
    }
    let (before, archive) = (inventory_of(&target), source.run("export s").ok());
    let phrases = ["log \"b/0\"", "key \"k\"", "blob \"x\"", "Nothing was imported"];
    target.start("import s").feed(&archive).fails(1, &phrases);
    assert_eq!(inventory_of(&target), before);
}

#[test]
fn copies_that_have_parted_are_not_joined() {
    let (source, target) = (Store::tiny(), Store::tiny());
    source.append("a", "one\n");
    target.start("import s").feed(&source.run("export s").ok()).ok();
    source.append("a", "two\n");
    source.append("a", "three\n");
    target.append("a", "two\n");
    target.start("import s").feed(&source.run("export s").ok()).fails(1, &["log \"a/0\""]);
    assert_eq!(target.run("read s a").text(), "one\ntwo\n");
}

#[test]
fn what_the_store_has_trimmed_is_not_restored_in_silence() {
    let store = Store::tiny();
    store.append("a", "one\n");
    store.append("a", "two\n");
    let archive = store.run("export s").ok();
    store.run("trim s a --before 1").ok();
    let import = store.start("import s").feed(&archive);
    assert!(import.stderr.contains("has trimmed offsets 0 to 0"), "{}", import.stderr);
    import.ok();
    store.run("trim s a --before 2").ok();
    store.start("import s").feed(&archive).fails(1, &["log \"a/0\""]);
    store.run("delete s a").ok();
    store.start("import s").feed(&archive).ok();
    assert_eq!(store.run("read s a").text(), "one\ntwo\n");
}

#[test]
fn a_blob_that_is_partly_lost_is_left_out_before_and_after_a_salvage() {
    let source = Store::tiny();
    with_store(source.path("s"), |store| store.put_blob("rotten", lines(1, 8 * MIB)).wait())
        .unwrap();
    ["hdd0", "hdd1", "hdd2"].into_iter().for_each(|hdd| source.rot(hdd));
    with_store(source.path("s"), |store| store.put_blob("sound", "bytes").wait()).unwrap();
    for _ in 0..2 {
        let (export, target) = (source.run("export s"), Store::tiny());
        assert_eq!(export.status.code(), Some(1), "{}", export.stderr);
        assert!(export.stderr.contains("the blob \"rotten\""), "{}", export.stderr);
        target.start("import s").feed(&export.stdout).ok();
        assert_eq!(
            inventory_of(&target),
            format!("blob sound 5 {:08x}\n", crc32fast::hash(b"bytes"))
        );
        assert!(!source.run("scrub s").stdout.is_empty());
        source.run("salvage s --yes").ok();
    }
}

#[test]
fn a_bad_or_killed_import_leaves_a_prefix_and_the_next_goes_on() {
    let (source, target, text) = (Store::new(), Store::new(), lines(1, 48 * MIB));
    source.append("a", &text);
    let archive = source.run("export s").ok();
    let mut held = 0;
    let mut assert_longer_prefix = || {
        let read = target.run("read s a").ok();
        assert_same(&read, &text[..read.len()]);
        assert!(std::mem::replace(&mut held, read.len()) < read.len());
    };

    target.start("import s").feed(&archive[..4 * MIB]).fails(1, &["cut short", "goes on"]);
    assert_longer_prefix();
    let mut damaged = archive.clone();
    damaged[8 * MIB] ^= 1;
    target.start("import s").feed(&damaged).fails(1, &["damaged between bytes"]);
    assert_longer_prefix();

    let mut import = target.start("import s");
    import.stdin.as_mut().unwrap().write_all(&archive[..40 * MIB]).unwrap();
    while target.run("logs s --json").json()[0]["bytes"].as_u64().unwrap() < 12 * MIB as u64 {
        thread::sleep(Duration::from_millis(10));
    }
    drop(import);
    assert_longer_prefix();

    target.start("import s").feed(&archive).ok();
    assert_eq!(inventory_of(&target), inventory_of(&source));
}

#[test]
fn what_is_no_archive_of_this_release_makes_no_store() {
    let store = Store::none();
    let header = b"STRIPARC\x09\0\0\0";
    let newer = [&header[..], &crc32fast::hash(header).to_le_bytes()].concat();
    for (input, phrase) in
        [(&b""[..], "is empty"), (b"a line\n", "not a Stripelog archive"), (&newer, "version 9")]
    {
        store.start("import s --create").feed(input).fails(1, &[phrase, "Nothing was imported"]);
    }
    assert!(store.snapshot().is_empty());
}

#[test]
fn a_rate_is_never_exceeded() {
    let (source, target) = (Store::tiny(), Store::tiny());
    source.append("a", lines(1, MIB));
    let (archive, began) = (source.run("export s").ok(), Instant::now());
    target.start("import s --rate 2MiB").feed(&archive).ok();
    // A slow machine can only make this truer.
    assert!(began.elapsed() >= Duration::from_millis(500));
    assert_eq!(inventory_of(&target), inventory_of(&source));
}
