//! Old records go by themselves, and their space returns.

use std::{thread, time::Duration};

use serde_json::json;

use crate::support::{MIB, Store, assert_same, count_lines, lines};

#[test]
fn a_limit_that_is_left_out_keeps_its_value() {
    let store = Store::tiny();
    store.append("a", "one\n");
    for (options, shown) in [
        ("", "a/0 keeps its records forever.\n"),
        ("--age 90d", "a/0 keeps its records for 90d.\n"),
        ("--size 1GiB", "a/0 keeps its newest 1.0 GiB, for at most 90d.\n"),
        ("--age forever", "a/0 keeps its newest 1.0 GiB.\n"),
        ("--age 36h --size none", "a/0 keeps its records for 36h.\n"),
    ] {
        store.run(&format!("retain s a {options}")).ok();
        assert_eq!(store.run("retain s a").text(), shown);
    }
    let log = &store.run("logs s --json").json()[0];
    assert_eq!([&log["retain_seconds"], &log["retain_bytes"]], [&json!(129_600.0), &json!(null)]);
    assert!(store.run("logs s").text().ends_with("36h\n"));

    store.run("retain s a --age 7").fails(2, &["such as 90s"]);
    store.run("retain s a --size 0").fails(2, &["`none` for no limit"]);
    store.run("retain s b --age 1d").fails(1, &["no log named \"b/0\""]);
    assert_eq!(store.run("read s a").text(), "one\n");
}

#[test]
fn a_size_keeps_the_newest_records_and_frees_the_rest() {
    let (store, text) = (Store::sized("8MiB", "256MiB"), lines(1, 40 * MIB));
    store.append("a", &text);
    let before = store.used_bytes();
    store.run("retain s a --size 10MiB").ok();
    for (after, before) in store.used_bytes().into_iter().zip(before) {
        assert!(after + 35 * (MIB as u64) < before, "from {before} to {after}");
    }
    let more = lines(2, 5 * MIB);
    store.append("a", &more);
    let (all, kept) = ([text, more].concat(), store.run("read s a").ok());
    assert!((10 * MIB..12 * MIB).contains(&kept.len()), "{}", kept.len());
    assert_same(&kept, &all[all.len() - kept.len()..]);
}

#[test]
fn an_age_runs_out_while_the_store_is_closed_and_spares_other_logs() {
    let (store, text) = (Store::tiny(), lines(1, 2 * MIB));
    store.append("brief", &text);
    store.append("lasting", &text);
    store.run("retain s lasting --age 1d").ok();
    store.run("retain s brief --age 1s").ok();
    thread::sleep(Duration::from_secs(2));
    assert_eq!(store.run("read s brief").text(), "");
    assert_eq!(store.run("logs s --json").json()[0]["start"], count_lines(&text));
    assert_same(&store.run("read s lasting").ok(), &text);
}

#[test]
fn a_deleted_log_frees_the_bands_that_it_shared() {
    let store = Store::sized("8MiB", "256MiB");
    for round in 0..8 {
        store.append("bulky", lines(round, 4 * MIB));
        store.append("slow", format!("{round}\n"));
    }
    store.run("delete s bulky").ok();
    let [used, _] = store.used_bytes();
    assert!(used < 12 * MIB as u64, "{used}");
    assert_eq!(store.run("read s slow").text(), "0\n1\n2\n3\n4\n5\n6\n7\n");
}
