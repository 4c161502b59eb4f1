//! Slow and closed pipes.

use crate::support::{MIB, Store, lines};

#[test]
fn a_line_is_acknowledged_while_the_next_is_unfinished() {
    let store = Store::tiny();
    let mut writer = store.writer_after("one");
    writer.send("two\nthr");
    writer.expect("2");
    writer.send("ee\n");
    writer.expect("3");
    assert_eq!(writer.feed(b"four").text(), "4\n");
    assert_eq!(store.run("read s a").text(), "one\ntwo\nthree\nfour\n");
}

#[test]
fn a_closed_pipe_ends_a_read_quietly() {
    let store = Store::tiny();
    store.append("long", [b"first\n", &lines(1, 2 * MIB)[..]].concat());
    store.append("quiet", "first\n");
    for line in ["read s long", "read s quiet --follow"] {
        let mut read = store.start(line);
        read.expect("first");
        read.stdout = None;
        let outcome = read.finish();
        assert_eq!((outcome.status.code(), outcome.stderr.as_str()), (Some(0), ""));
    }
}

#[test]
fn a_closed_pipe_ends_an_append_quietly_but_not_as_a_success() {
    let store = Store::tiny();
    let mut writer = store.writer_after("one");
    writer.stdout = None;
    // A process that another test is starting can hold the pipe open for a moment.
    let outcome = writer.feed(&lines(1, 4 * MIB));
    assert_eq!((outcome.status.code(), outcome.stderr.as_str()), (Some(1), ""));
}
