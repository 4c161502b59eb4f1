//! Reads begin and end at records, not at the entries that hold them.

use std::{
    thread,
    time::{Duration, UNIX_EPOCH},
};

use crate::support::{MIB, Store, assert_same, lines};

#[test]
fn offsets_counts_and_trims_cut_within_entries() {
    let (store, text) = (Store::tiny(), lines(1, 2 * MIB));
    store.append("a", &text);
    let records: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
    let end = records.len();
    for (from, count) in [(0, 1), (1, 0), (7, 3), (1000, 5000), (end - 1, 9), (end, 1)] {
        let read = store.run(&format!("read s a --from {from} --count {count}")).ok();
        assert_same(&read, &records[from..end.min(from + count)].concat());
    }
    store.run("trim s a --before 4321").ok();
    assert_same(&store.run("read s a").ok(), &records[4321..].concat());
    assert_same(&store.run("read s a --count 2").ok(), &records[4321..4323].concat());
}

#[test]
fn times_select_by_arrival() {
    let store = Store::tiny();
    store.append("a", "early\n");
    let between = UNIX_EPOCH.elapsed().unwrap().as_secs() + 1;
    thread::sleep(Duration::from_millis(1100));
    store.append("a", "late\nlater\n");
    assert_eq!(store.run(&format!("read s a --until @{between}")).text(), "early\n");
    assert_eq!(store.run(&format!("read s a --since @{between} --count 1")).text(), "late\n");
    assert_eq!(store.run("read s a --since 1h").text(), "early\nlate\nlater\n");
    assert_eq!(store.run("read s a --until 2001-01-02T10:00Z").text(), "");
}
