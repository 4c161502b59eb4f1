//! The bytes that the disks write for each of the user's, with the code 4+2.

use std::fs::File;

use serde_json::Value;

use crate::support::{MIB, Store, assert_same, lines};

/// Fixed costs, such as a checkpoint's, fade only over enough data, however long that takes.
fn bench(store: &Store, workload: &str, least_bytes: usize) -> impl Fn(&str) -> f64 + use<> {
    let seconds = [0.5, 2.0, 8.0, 32.0].into_iter();
    let mut runs =
        seconds.map(|n| store.run(&format!("bench s {workload} --seconds {n} --json")).json());
    let run: Value =
        runs.find(|run| run["user_bytes"].as_u64() >= Some(least_bytes as u64)).unwrap();
    println!("{run:#}");
    move |figure| run[figure].as_f64().unwrap()
}

#[test]
fn small_records_in_many_logs_cost_little_more_than_the_code() {
    let store = Store::sized("32MiB", "256MiB");
    let figure = bench(&store, "--size 1KiB --in-flight 1024 --logs 1000", 40 * MIB);
    for tier in ["ssd_written", "hdd_written"] {
        assert!((1.5..=1.55).contains(&(figure(tier) / figure("user_bytes"))), "{tier}");
    }
    assert_eq!(figure("ssd_read"), 0.0);
}

#[test]
fn large_records_bypass_the_ssds() {
    let figure = bench(&Store::sized("8MiB", "256MiB"), "--size 8MiB --logs 4", 32 * MIB);
    assert!(figure("ssd_written") / figure("user_bytes") <= 0.01);
    assert!((1.5..=1.55).contains(&(figure("hdd_written") / figure("user_bytes"))));
}

#[test]
fn a_lone_small_commit_costs_three_blocks() {
    let figure = bench(&Store::new(), "--size 256 --in-flight 1 --logs 1", 256);
    assert!(figure("ssd_written") / figure("commits") <= 12.0 * 1024.0);
}

#[test]
fn status_accounts_for_what_append_wrote() {
    let (store, text) = (Store::new(), lines(1, 40 * MIB));
    store.append("a", &text);
    let status = store.status();
    for tier in [&status["ssd"], &status["hdd"]] {
        assert_eq!(tier["payload"], text.len(), "{tier}");
        assert!((1.5..=1.55).contains(&tier["amplification"].as_f64().unwrap()), "{tier}");
    }
}

#[test]
fn a_large_file_skips_the_ssds_also_as_standard_input() {
    let (store, text) = (Store::sized("32MiB", "1GiB"), lines(1, 50 * MIB));
    store.write("log", &text);
    store.run("append s a log").ok();
    let file = File::open(store.path("log")).unwrap();
    assert!(store.command("append s a").stdin(file).status().unwrap().success());
    let status = store.status();
    // Only what is left over at the end of each goes through the WAL.
    assert!(status["ssd"]["payload"].as_u64().unwrap() < 8 * MIB as u64, "{status}");
    assert_eq!(status["hdd"]["payload"], 2 * text.len());
    assert!(status["hdd"]["amplification"].as_f64().unwrap() <= 1.55, "{status}");
    assert_same(&store.run("read s a").ok(), &text.repeat(2));
}
