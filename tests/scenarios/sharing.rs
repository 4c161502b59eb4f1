//! Commands that only read work beside a writer, and give way to one.

use stripelog_engine::Wait;

use crate::support::{MIB, Store, assert_same, lines};

#[test]
fn a_writer_answers_for_the_store() {
    let store = Store::tiny();
    let _writer = store.writer_after("one");
    assert_eq!(store.run("read s a").text(), "one\n");
    assert_eq!(store.log_names(), ["a/0"]);
    assert_eq!(store.status()["health"], "ok");
    store.run("read s a --from 2").fails(1, &["past the end"]);
}

#[test]
fn a_read_whose_output_is_stuck_gives_way_and_ends_where_it_would_have() {
    let (store, text) = (Store::new(), lines(1, 20 * MIB));
    store.append("a", [b"first\n", &text[..]].concat());
    let mut read = store.start("read s a");
    read.expect("first");
    store.append("a", "later\n");
    assert_same(&read.finish().ok(), &text);
}

#[test]
fn a_store_that_a_library_user_has_open_is_in_use() {
    let store = Store::tiny();
    let _library = stripelog_engine::Store::open(store.path("s")).wait().unwrap();
    store.run("logs s").fails(1, &["in use", "stop whatever holds it"]);
}
