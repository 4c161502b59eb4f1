//! Space is taken as it is needed, and given back.

use crate::support::{MIB, Store, count_lines, lines};

#[test]
fn one_line_appends_add_little() {
    const RUNS: u64 = 50;
    let store = Store::new();
    store.append("a", "");
    let before = store.used_bytes();
    (0..RUNS).for_each(|run| store.append("a", format!("line {run}\n")));
    for (after, before) in store.used_bytes().into_iter().zip(before) {
        // At this rate, a thousand add under 128 MiB.
        assert!(after - before < RUNS * 128 * MIB as u64 / 1000, "from {before} to {after}");
    }
    assert_eq!(count_lines(&store.run("read s a").ok()), RUNS);
}

#[test]
fn trim_and_delete_give_space_back() {
    let (store, text) = (Store::sized("8MiB", "256MiB"), lines(1, 40 * MIB));
    store.append("a", &text);
    let trim = format!("trim s a --before {}", count_lines(&text) / 2);
    for command in [trim.as_str(), "delete s a"] {
        let before = store.used_bytes();
        store.run(command).ok();
        // Half the log is 30 MiB with its parity.
        for (after, before) in store.used_bytes().into_iter().zip(before) {
            assert!(after + 20 * (MIB as u64) < before, "{command}: from {before} to {after}");
        }
    }
    store.run("read s a").fails(1, &["no log named \"a/0\""]);
}
