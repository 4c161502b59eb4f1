//! A hit that has been seen is never lost: not to a crash, nor with the disks that the code can spare.

use serde_json::{Value, json};

use crate::support::{Node, Store, random};

const QUERIES: [&str; 4] =
    ["", "level:error", "%22disk+7%22+OR+ms:%3C3", "NOT+%E8%BF%9E%E6%8E%A5+id1*"];

fn post(node: &Node, records: &[Value]) {
    let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
    node.post("/api/topics/app/records", &["Content-Type: application/x-ndjson"], lines).ok();
}

fn answers(node: &Node) -> [Value; 4] {
    QUERIES.map(|query| {
        let ask = || node.get(&format!("/api/topics/app/search?q={query}&histogram=20")).json();
        // On a busy machine the first try may go without the latest records.
        std::iter::repeat_with(ask).find(|answer| answer["unindexed"] == 0).unwrap()
    })
}

#[test]
fn the_same_hits_after_kills_and_with_disks_gone() {
    let (store, mut random, mut errors) = (Store::new(), random(), 0);
    // With so little memory, a kill meets saved pieces, unsaved ones and merges.
    let mut node = store.serve_with("serve.search.memory = \"2MiB\"\nserve.intake.partitions = 2");
    let mut seen = Default::default();
    for _ in 0..3 {
        for _ in 0..4 {
            let records = Vec::from_iter((0..random.usize(300..700)).map(|_| {
                let level = ["info", "warn", "error"][random.usize(..3)];
                errors += u64::from(level == "error");
                let text = ["disk", "连接超时", "user"][random.usize(..3)];
                let message = format!("{text} {} id{}", random.u8(..20), random.u32(..));
                json!({ "level": level, "message": message, "ms": random.u16(..500) })
            }));
            post(&node, &records);
        }
        seen = answers(&node);
        assert_eq!(seen[1]["total"], errors);
        drop(node);
        assert_eq!(store.run("search s app level:error --json").json()["total"], errors);
        node = store.serve();
        assert_eq!(answers(&node), seen);
    }
    assert!(seen.iter().all(|answer| answer["total"].as_u64() > Some(0)));
    assert!(node.metric("stripelog_index_saved_bytes") > 0.0);

    drop(node);
    store.lose(["ssd1", "ssd4", "hdd0", "hdd3"]);
    assert_eq!(answers(&store.serve()), seen);
}

#[test]
fn indexing_goes_on_past_lost_records() {
    let store = Store::tiny();
    store.run("topic create s app --index on").ok();
    store.append("app", "old record\n".repeat(20_000));
    ["hdd0", "hdd1", "hdd2"].into_iter().for_each(|disk| store.rot(disk));
    let node = store.serve();
    post(&node, &[json!({ "message": "new record" })]);
    let ask = || node.get("/api/topics/app/search?q=new").json();
    let answer = std::iter::repeat_with(ask).take(20).find(|it| it["total"] == 1).unwrap();
    assert!(answer["unindexed"].as_u64() > Some(0), "{answer}");
}
