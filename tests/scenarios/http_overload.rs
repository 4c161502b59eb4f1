//! Too much at once slows HTTP's clients down, and does not grow the node.

use std::{io::Write, iter, thread};

use flate2::{Compression, write::GzEncoder};

use crate::support::{MIB, Node, Store};

const RECORDS: &str = "/api/topics/t/records";
const SMALL_BUDGET: &str = r#"serve.request_memory = "8MiB""#;

fn peak_mib(node: &Node) -> f64 {
    node.metric("process_peak_resident_memory_bytes") / MIB as f64
}

#[test]
fn many_large_bodies_at_once_stay_near_the_budget() {
    let store = Store::new();
    let node = store.serve_with(SMALL_BUDGET);
    store.run("topic create s t --index off").ok();
    // It compresses to nearly nothing, so that the store's own memory plays no part.
    let body = ("x".repeat(4095) + "\n").repeat(512);
    node.post(RECORDS, &[], &body).ok();
    let before = peak_mib(&node);
    thread::scope(|scope| {
        for _ in 0..100 {
            scope.spawn(|| node.post(RECORDS, &["Content-Type: text/plain"], &body).ok());
        }
    });
    let growth = peak_mib(&node) - before;
    assert!(growth < 64.0, "200 MiB of bodies took {growth} MiB");
    assert_eq!(node.metric("stripelog_topic_records_total{topic=\"t\"}"), 101.0 * 512.0);
}

#[test]
fn bodies_that_are_hard_to_take_are_handled_or_refused() {
    let store = Store::new();
    let node = store.serve_with(&format!("{SMALL_BUDGET}\nserve.intake.max_inflated = \"8MiB\""));
    let (json, before) = (["Content-Type: application/x-ndjson"], peak_mib(&node));

    let mut member = GzEncoder::new(Vec::new(), Compression::best());
    member.write_all("x\n".repeat(MIB / 2).as_bytes()).unwrap();
    let gibibyte = member.finish().unwrap().repeat(1024);
    node.post(RECORDS, &["Content-Encoding: gzip"], gibibyte).refused(413, "limit of 8.0 MiB");

    let deep = format!("{}1{}\n", "{\"a\":".repeat(100_000), "}".repeat(100_000));
    assert_eq!(node.post(RECORDS, &json, &deep).json()["records"], 1);
    let names: String =
        (0..100_000).map(|number| format!("{{\"name{number}\":{number}}}\n")).collect();
    assert_eq!(node.post(RECORDS, &json, &names).json()["records"], 100_000);

    assert_eq!(node.get(&format!("{RECORDS}?format=text")).text(), deep + &names);
    let mut searches =
        iter::repeat_with(|| node.get("/api/topics/t/search?q=name99999:99999").json());
    assert_eq!(searches.find(|it| it["unindexed"] == 0).unwrap()["total"], 1);
    let growth = peak_mib(&node) - before;
    assert!(growth < 200.0, "they took {growth} MiB");
}
