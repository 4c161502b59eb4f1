//! Each mistake gets an error with its cause and the next step, and changes nothing.

use crate::support::{MIB, Process, Store};

#[test]
fn wrong_usage_is_status_two() {
    let store = Store::none();
    for (line, phrase) in [
        ("append s a:b --create", "use a-z"),
        ("append s ../a --create", "use one such as"),
        ("append s a/b --create", "partition number"),
        ("init s --data-code 4", "such as 4+2"),
        ("init s --data-code 4+0", "at least one parity"),
        ("init s --wal-code 31+2", "at most 32"),
        ("init s --hdd-size big", "such as"),
        ("read s a --since 01/02/2027", "such as 2027-01-02T10:00Z"),
        ("read s a --since 1h --until 2h", "swap them"),
        ("read s a --from -1", "--from"),
        ("read s a --memory 256", "256MiB"),
        ("bench s --size 65MiB", "limit of 64.0 MiB"),
        ("trim s a", "--before"),
    ] {
        store.run(line).fails(2, &[phrase]);
    }
    Process::start(store.command("append s --create").arg("")).feed(b"").fails(2, &["empty"]);
    assert_eq!(store.snapshot(), [].into());
}

#[test]
fn a_missing_store_is_not_made_unasked() {
    let store = Store::none();
    for line in ["append s a", "read s a", "logs s", "status s", "delete s a", "bench s"] {
        store.run(line).fails(1, &["there is no store at", "mounted", "--create"]);
    }
    assert_eq!(store.snapshot(), [].into());
}

#[test]
fn every_file_is_checked_before_anything_is_made() {
    let store = Store::none();
    store.write("good", "a\n");
    store.write("long", [b"a\nb\n", &vec![b'x'; 64 * MIB + 1][..], b"\nc\n"].concat());
    store.run("append s a good absent --create").fails(1, &["absent", "check the path"]);
    store.run("append s a good . --create").fails(1, &["is a folder"]);
    store.run("append s a good long --create").fails(1, &["long: line 3", "64.0 MiB", "Nothing"]);
    assert!(!store.path("s").exists());
}

#[test]
fn a_long_line_in_a_pipe_stops_the_append_and_says_what_is_stored() {
    let store = Store::tiny();
    let append = store.start("append s a").feed(&[b"a\nb\n", &vec![b'x'; 65 * MIB][..]].concat());
    append.fails(1, &["standard input: line 3", "Stored 2 lines", "offsets 0 to 1"]);
    assert_eq!(store.run("read s a").text(), "a\nb\n");
}

#[test]
fn an_offset_out_of_range_names_the_range() {
    let store = Store::tiny();
    store.append("a", "0\n1\n2\n");
    store.run("trim s a --before 1").ok();
    store.run("read s a --from 0").fails(1, &["trimmed", "--from 1"]);
    store.run("read s a --from 4").fails(1, &["past the end", "up to 3"]);
    store.run("trim s a --before 4").fails(1, &["past the end", "up to 3"]);
    store.run("trim s b --before 0").fails(1, &["no log named", "stripelog logs"]);
    assert_eq!(store.run("read s a").text(), "1\n2\n");
    assert_eq!(store.log_names(), ["a/0"]);
}

#[test]
fn a_second_writer_is_refused_and_the_first_goes_on() {
    let store = Store::tiny();
    let first = store.writer_after("one");
    store.start("append s b").feed(b"other\n").fails(1, &["in use", "wait for that process"]);
    store.run("delete s a").fails(1, &["in use"]);
    first.feed(b"two\n").ok();
    assert_eq!(store.run("read s a").text(), "one\ntwo\n");
    assert_eq!(store.log_names(), ["a/0"]);
}
