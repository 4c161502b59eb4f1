//! A store and an archive that an earlier release wrote must open whole in every later one.
//!
//! Each `format` fixture holds a store that was not closed, an export of it, and an
//! inventory taken as it was written. Once a format is released its file is never made again; a new
//! format gets a new file, from `cargo test -p stripelog-tests make_the_fixture -- --ignored`.

use std::fs;

use stripelog_engine::{Folder, Offset, Wait};

use crate::support::{Fixture, Store, fill_with_samples, inventory, with_store};

const KIND: &str = "format";
const LATEST: u32 = 1;

fn unpacked(fixture: &Fixture) -> (Store, String) {
    let store = fixture.unpack();
    let expected = fs::read_to_string(store.path("inventory")).unwrap();
    assert!(expected.contains("log unflushed/0 1..3"), "{expected}");
    (store, expected)
}

#[test]
fn every_fixture_opens_whole() {
    for fixture in Fixture::all(KIND, LATEST) {
        let (store, expected) = unpacked(&fixture);
        assert_eq!(with_store(store.path("s"), inventory), expected);
        assert_eq!(store.run("scrub s --json").json()["repaired_blocks"], 0);
        assert_eq!(store.status()["health"], "ok");
        store.append("unflushed", "more\n");
        assert_eq!(store.run("read s unflushed").text(), "two\nthree\nmore\n");

        let (degraded, _) = unpacked(&fixture);
        degraded.lose(["ssd0", "ssd3", "hdd0", "hdd2"]);
        assert_eq!(with_store(degraded.path("s"), inventory), expected);

        let copy = Store::tiny();
        copy.start("import s").feed(&fs::read(store.path("archive")).unwrap()).ok();
        assert_eq!(with_store(copy.path("s"), inventory), expected);
    }
}

#[test]
#[ignore = "it overwrites the fixture"]
fn make_the_fixture() {
    let store = Store::sized("2MiB", "12MiB");
    // So that a little data has bypass entries, many chunks and pages of pages.
    let mut options = Folder::read(store.path("s")).unwrap().options();
    (options.bypass_bytes, options.chunk_bytes, options.index_fanout) = (32 << 10, 4 << 10, 2);
    let open =
        || stripelog_engine::Store::open_with(store.path("s"), options.clone()).wait().unwrap();
    fill_with_samples(&open(), 70 << 10);
    store.lose(["hdd1"]);
    store.blank("s/disks/new", 12);
    store.run("disk replace s 7 s/disks/new").ok();

    let (engine, kept) = (open(), Store::none());
    let log = engine.log("unflushed/0").wait().unwrap();
    for record in ["one", "two", "three"] {
        log.append(record).wait().unwrap();
    }
    engine.commit().trim(&log, Offset(1)).put_key("position", "43").wait().unwrap();
    engine.put_blob("bypassed", vec![7; 40 << 10]).wait().unwrap();
    kept.write("inventory", inventory(&engine));

    // Packed while it is open, as a crash would leave it.
    let mut tar = Fixture::packer(&store);
    engine.close().wait().unwrap();
    kept.write("archive", store.run("export s").ok());
    for name in ["inventory", "archive"] {
        tar.append_path_with_name(kept.path(name), name).unwrap();
    }
    Fixture::numbered(KIND, LATEST).save(tar);
}
