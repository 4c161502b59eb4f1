//! Rot is found and repaired before it adds up.

use serde_json::json;

use crate::support::{MIB, Store, assert_same, count_lines, lines};

fn rotten_store() -> (Store, Vec<u8>) {
    let (store, text) = (Store::tiny(), lines(1, 12 * MIB));
    store.append("a", &text);
    store.rot("hdd0");
    store.rot("hdd3");
    (store, text)
}

fn assert_whole(store: &Store, text: &[u8]) {
    let again = store.run("scrub s --json").json();
    assert_eq!([&again["repaired_blocks"], &again["lost"]], [&json!(0), &json!([])], "{again}");
    let status = store.status();
    assert!(
        status["health"] == "ok" && status["scrub"]["finished_seconds_ago"].is_u64(),
        "{status}"
    );
    store.lose(["hdd1", "hdd2"]);
    assert_same(&store.run("read s a").ok(), text);
}

#[test]
fn after_a_scrub_two_other_disks_can_go() {
    let (store, text) = rotten_store();
    let found = store.run("scrub s --json").json();
    // Each of the two holds a quarter as much as the data.
    assert!(found["repaired_blocks"].as_u64().unwrap() >= text.len() as u64 / 2 / 4096, "{found}");
    assert_whole(&store, &text);
}

#[test]
fn a_killed_scrub_harms_nothing_and_the_next_finishes() {
    let (store, text) = rotten_store();
    store.kill_until_done("scrub s", || assert_eq!(store.log_names(), ["a/0"]));
    assert_whole(&store, &text);
}

#[test]
fn rot_past_the_code_is_named_and_salvage_gives_up_only_that() {
    let (store, text) = rotten_store();
    store.rot("hdd4");
    let scrub = store.run("scrub s --json");
    assert_eq!(scrub.status.code(), Some(1), "{}", scrub.stderr);
    assert!(scrub.stderr.contains("stripelog salvage s"), "{}", scrub.stderr);
    let found: serde_json::Value = serde_json::from_slice(&scrub.stdout).unwrap();
    assert_eq!(found["lost"][0]["name"], "a/0", "{found}");
    assert_eq!(store.status()["health"], "damaged");

    store.run("salvage s --yes").ok();
    let lost = found["lost"].as_array().unwrap();
    let is_lost = |at: u64| {
        lost.iter().any(|it| (it["start"].as_u64()..it["end"].as_u64()).contains(&Some(at)))
    };
    let records = (0..count_lines(&text)).zip(text.split_inclusive(|&byte| byte == b'\n'));
    let left: Vec<_> = records.filter(|&(at, _)| !is_lost(at)).map(|(_, line)| line).collect();
    assert_same(&store.run("read s a").ok(), &left.concat());
    store.run("scrub s").ok();
    assert_eq!(store.status()["health"], "ok");
}
