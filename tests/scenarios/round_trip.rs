//! What goes in comes out, byte for byte.

use serde_json::json;
use stripelog_engine::Wait;

use crate::support::{MIB, Store, assert_same, count_lines, lines};

#[test]
fn the_first_command_makes_a_store_and_fills_it() {
    let (store, text) = (Store::none(), lines(1, 3 * MIB));
    store.write("access.log", &text);
    let made = store.run("append s web access.log --create");
    assert!(made.stderr.contains("share one device"), "{}", made.stderr);
    assert_eq!(made.text(), "");
    assert_same(&store.run("read s web/0").ok(), &text);
    let listed =
        json!([{"name": "web/0", "start": 0, "end": count_lines(&text), "bytes": text.len()}]);
    assert_eq!(store.run("logs s --json").json(), listed);
}

#[test]
fn odd_bytes_survive_from_a_file_and_from_a_pipe() {
    let store = Store::new();
    let every_byte: Vec<u8> = (0..=255).collect();
    let long = vec![0xfe; 16 * MIB];
    let text =
        [b"\xef\xbb\xbfbom\r\n\n\n\r\n\xff\xc0\0\n", &every_byte[..], &long, b"\n\n"].concat();
    store.write("odd", &text);
    store.run("append s file odd").ok();
    store.append("pipe", &text);
    for log in ["file", "pipe"] {
        assert_same(&store.run(&format!("read s {log}")).ok(), &text);
    }
}

#[test]
fn each_file_ends_its_own_last_line() {
    let store = Store::tiny();
    store.write("one", "a\nb");
    store.write("empty", "");
    store.write("two", "d\r");
    store.start("append s a one empty - two").feed(b"c").ok();
    assert_eq!(store.run("read s a").text(), "a\nb\nc\nd\r\n");
}

#[test]
fn a_line_of_exactly_the_limit_is_stored() {
    let store = Store::new();
    let text = [b"a\n", &vec![b'x'; 64 * MIB][..], b"\nb\n"].concat();
    store.write("long", &text);
    store.run("append s a long").ok();
    assert_same(&store.run("read s a").ok(), &text);
}

#[test]
fn a_log_larger_than_the_memory_and_the_wal_comes_back() {
    let (store, text) = (Store::new(), lines(2, 100 * MIB));
    store.start("append s a --memory 32MiB").feed(&text).ok();
    assert_same(&store.run("read s a --memory 32MiB").ok(), &text);
}

#[test]
fn what_the_library_wrote_prints_as_a_line_a_record() {
    let store = Store::tiny();
    let library = stripelog_engine::Store::open(store.path("s")).wait().unwrap();
    let log = library.log("plain").wait().unwrap();
    log.append("one").wait().unwrap();
    log.append(stripelog_engine::NewEntry::new("?").records(2).tag(200)).wait().unwrap();
    log.append("four").wait().unwrap();
    library.close().wait().unwrap();

    let read = store.run("read s plain");
    assert_eq!((read.status.code(), &read.stdout[..]), (Some(1), &b"one\n"[..]));
    assert!(read.stderr.contains("--from 3"), "{}", read.stderr);
    assert_eq!(store.run("read s plain --from 3").text(), "four\n");
}

#[test]
fn any_log_that_is_listed_can_be_read_and_deleted() {
    let store = Store::tiny();
    let library = stripelog_engine::Store::open(store.path("s")).wait().unwrap();
    library.log("audit/zürich").wait().unwrap().append("one").wait().unwrap();
    library.close().wait().unwrap();

    assert_eq!(store.run("read s audit/zürich").text(), "one\n");
    store.run("delete s audit/zürich").ok();
    store.run("read s audit/zürich").fails(1, &["no log named", "partition number"]);
}
