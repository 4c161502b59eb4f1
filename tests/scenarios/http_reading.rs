//! Records go in and out through HTTP.

use serde_json::{Value, json};

use crate::support::{Answer, MIB, Store, assert_same, lines};

const RECORDS: &str = "/api/topics/t/records";

fn values(records: &[Value]) -> String {
    records.iter().map(|it| it["value"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn next_value(answer: &mut Answer) -> Value {
    serde_json::from_slice::<Value>(&answer.chunk().unwrap()).unwrap()["value"].take()
}

#[test]
fn what_was_sent_comes_back() {
    let store = Store::new();
    let (node, text) = (store.serve(), lines(1, 3 * MIB));
    node.post(RECORDS, &["Content-Type: application/x-www-form-urlencoded"], &text).ok();
    assert_same(&node.get(&format!("{RECORDS}?format=text")).ok(), &text);
    assert_same(&store.run("read s t").ok(), &text);

    // It is longer than what a read reserves at first.
    let long = format!("a\n{}\nb\n", "x".repeat(5 * MIB));
    store.append("xl", &long);
    assert_same(&node.get("/api/topics/xl/records?format=text").ok(), long.as_bytes());

    store.append("raw", b"caf\xe9\n\"\\\x01\n");
    let raw = node.get("/api/topics/raw/records").json_lines();
    assert_eq!([&raw[0]["value"], &raw[0]["value_base64"]], ["caf\u{fffd}", "Y2Fm6Q=="]);
    assert_eq!((&raw[1]["value"], raw[1].get("value_base64")), (&json!("\"\\\u{1}"), None));

    let line = r#"{"time":"2020-01-02T03:04:05.000006Z","id":18446744073709551617}"#;
    let chunked = node.call("POST /api/topics/j/records?key=k", &["Transfer-Encoding: chunked"]);
    let taken = chunked.send(format!("{:x}\r\n{line}\r\n0\r\n\r\n", line.len())).answer().json();
    assert_eq!([&taken["records"], &taken["partition"], &taken["offset"]], [1, 0, 0]);
    let time = "2020-01-02T03:04:05.000006Z";
    let expected = json!({"partition": 0, "offset": 0, "time": time, "key": "k", "value": line});
    assert_eq!(node.get("/api/topics/j/records").json_lines(), [expected]);

    let otlp =
        r#"{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":{"stringValue":"hello"}}]}]}]}"#;
    let headers = ["Content-Type: application/json", "X-Stripelog-Topic: o"];
    assert_eq!(node.post("/v1/logs", &headers, otlp).json(), json!({}));
    node.post("/v1/logs", &headers, "{").refused(400, r#"{"message":"#);
    assert!(node.get("/api/topics/o/records").text().contains("hello"));

    let topics = node.get("/api/topics").json();
    let row = |at: usize| json!([topics[at]["name"], topics[at]["records"], topics[at]["indexed"]]);
    assert_eq!([row(0), row(2)], [json!(["j", 1, true]), json!(["raw", 2, false])]);
}

#[test]
fn records_are_chosen_by_partition_offset_and_time() {
    let store = Store::new();
    let node = store.serve();
    store.append("t/0", "a\nb\nc\nd\n");
    store.append("t/2", "x\ny\n");
    store.run("trim s t/0 --before 1").ok();
    for (query, expected) in [
        ("", "b c d x y"),
        ("count=4", "b c d x"),
        ("count=0", ""),
        ("partition=2", "x y"),
        ("partition=0&from=2", "c d"),
        ("partition=0&offset=2&limit=1", "c"),
        ("partition=0&from=4", ""),
        ("last=1", "d y"),
        ("last=99", "b c d x y"),
        ("since=1h+ago", "b c d x y"),
        ("until=1h+ago", ""),
        ("follow&count=2", "b c"),
    ] {
        assert_eq!(
            values(&node.get(&format!("{RECORDS}?{query}")).json_lines()),
            expected,
            "{query}"
        );
    }
    for (query, status, phrase) in [
        ("partition=0&from=0", 410, "starts at 1"),
        ("partition=0&from=5", 416, "up to 4"),
        ("partition=1", 404, "no such partition"),
        ("from=2", 400, "say which `partition`"),
        ("partition=0&from=1&last=1", 400, "not both"),
        ("count=-1", 400, "count"),
        ("form=1", 400, "form"),
        ("since=soon", 400, "`since` is not a time"),
        ("since=now&until=yesterday", 400, "swap"),
    ] {
        node.get(&format!("{RECORDS}?{query}")).refused(status, phrase);
    }
    node.get("/api/topics/none/records").refused(404, "no topic named");
    node.get("/api/topics/a%20b/records").refused(400, "cannot have ' '");

    let dated = [3, 1, 2, 4].map(|day| format!("{{\"time\":\"2020-01-0{day}T00:00:00Z\"}}\n"));
    node.post("/api/topics/d/records", &[], dated.concat()).ok();
    let within = "since=2020-01-02T00:00Z&until=2020-01-03T00:00Z&format=text";
    assert_eq!(
        node.get(&format!("/api/topics/d/records?{within}")).text(),
        dated[0].clone() + &dated[2]
    );
}

#[test]
fn a_follower_sees_new_records_and_partitions_and_learns_why_it_ends() {
    let store = Store::new();
    let node = store.serve();
    store.append("t", "old\n");
    store.append("u", "old\n");
    let mut follower = node.get(&format!("{RECORDS}?follow=true&last=0"));
    node.post(RECORDS, &[], "new").ok();
    assert_eq!(next_value(&mut follower), "new");
    store.append("t/1", "elsewhere\n");
    assert_eq!(next_value(&mut follower), "elsewhere");

    let assert_broken_off = |follower: Answer, cause: &str| {
        let (rest, is_whole) = follower.rest();
        let last: Value = serde_json::from_slice(&rest).unwrap();
        assert!(!is_whole && last["error"].as_str().unwrap().contains(cause), "{last}");
    };
    store.run("topic delete s t").ok();
    assert_broken_off(follower, "there is no");
    let follower = node.get("/api/topics/u/records?follow=true&last=0");
    node.stop();
    assert_broken_off(follower, "stopping");
}
