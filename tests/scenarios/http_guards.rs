//! Who may use HTTP, and how much.

use crate::support::{MIB, Store};

const RECORDS: &str = "/api/topics/app-1/records";
/// For the password `secret`.
const ANN: &str = "Authorization: Basic YW5uOnNlY3JldA==";
const ANN_GUESSING: &str = "Authorization: Basic YW5uOmd1ZXNz";

#[test]
fn a_page_from_elsewhere_can_neither_write_nor_read() {
    let store = Store::new();
    let node = store.serve_with(r#"serve.http.hosts = ["logs.example"]"#);
    node.post(RECORDS, &["Origin: http://other.example"], "x").refused(403, "from elsewhere");
    node.post(RECORDS, &["Sec-Fetch-Site: cross-site"], "x").refused(403, "from elsewhere");
    let rebound = ["Host: other.example", "Origin: http://other.example"];
    node.post(RECORDS, &rebound, "x").refused(403, "serve.http.hosts");
    node.call("GET /api/status", &rebound[..1]).answer().refused(403, "serve.http.hosts");
    assert!(store.log_names().is_empty());
    node.post(RECORDS, &["Host: logs.example", "Origin: http://logs.example"], "x").ok();

    for path in ["/", RECORDS, "/nothing"] {
        let headers = node.get(path).headers;
        let policy = &headers["content-security-policy"];
        assert!(policy.contains("default-src 'none'") && policy.contains("frame-ancestors 'none'"));
        assert_eq!(headers["x-content-type-options"], "nosniff");
        assert!(!headers.keys().any(|name| name.starts_with("access-control")));
    }
}

#[test]
fn each_request_takes_its_right_for_as_long_as_it_lasts() {
    let store = Store::new();
    let node = store.serve();
    store.append("app-1", "a\n");
    store.append("db", "b\n");
    let anonymous_follower = node.get(&format!("{RECORDS}?follow=true"));
    store.start("user add s ann write:app-").feed(b"secret\n").ok();
    assert!(!anonymous_follower.rest().1);

    let get = |path: &str, login: &[&str]| node.call(&format!("GET {path}"), login).answer();
    let guarded = ["/metrics", "/api/status", RECORDS, "/api/topics/app-1/search"];
    for path in guarded.into_iter().chain(["/", "/api/topics"]) {
        assert!(get(path, &[]).headers["www-authenticate"].starts_with("Basic"), "{path}");
        get(path, &[ANN_GUESSING]).refused(401, "name or password is wrong");
    }
    node.post(RECORDS, &[], "x").refused(401, "Basic");
    node.post("/v1/logs", &["Content-Type: application/json"], "{}").refused(401, "Basic");
    assert_eq!(get("/healthz", &[]).text(), "ok\n");

    node.post(RECORDS, &[ANN], "x").ok();
    node.post("/api/topics/db/records", &[ANN], "x").refused(403, "lacks the right `write`");
    node.post("/v1/logs", &[ANN, "Content-Type: application/json"], "{}").refused(403, "otlp");
    guarded.into_iter().for_each(|path| get(path, &[ANN]).refused(403, "ann lacks"));
    let topics = get("/api/topics", &[ANN]).json();
    assert_eq!((topics.as_array().unwrap().len(), &topics[0]["readable"]), (1, &false.into()));

    store.run("user grant s ann read:app- monitor").ok();
    guarded.into_iter().for_each(|path| drop(get(path, &[ANN]).ok()));
    // Whether it exists or not.
    for topic in ["db", "none"] {
        get(&format!("/api/topics/{topic}/records"), &[ANN]).refused(403, "ann lacks");
    }

    let follower = get(&format!("{RECORDS}?follow=true&last=0"), &[ANN]);
    let writer = node.call(&format!("POST {RECORDS}"), &[ANN, "Content-Length: 4"]).send("la");
    store.run("user revoke s ann read:app- write:app-").ok();
    assert!(String::from_utf8(follower.rest().0).unwrap().contains("lacks the right `read`"));
    writer.send("te").answer().refused(403, "lacks the right `write`");
    assert_eq!(store.run("read s app-1").text(), "a\nx\n");
}

#[test]
fn a_client_past_its_quota_is_told_when_to_come_back() {
    let store = Store::new();
    let node = store.serve_with(r#"serve.quota.topics.app-1.bytes = "1KiB""#);
    node.post(RECORDS, &[], "x".repeat(MIB / 2)).ok();
    let refusal = node.post(RECORDS, &[], "y".repeat(8 * MIB));
    assert!((1..=512).contains(&refusal.headers["retry-after"].parse().unwrap()));
    refusal.refused(429, "quota");
    node.post("/api/topics/other/records", &[], "z").ok();

    assert_eq!(node.get(RECORDS).json_lines().len(), 1, "reading is metered apart");
    node.get(RECORDS).refused(429, "quota");
    assert_eq!(node.metric("stripelog_requests_throttled_total"), 2.0);
}

#[test]
fn a_bad_request_names_its_fault_and_stores_nothing() {
    let store = Store::new();
    let node = store.serve_with(r#"serve.intake.max_body = "1MiB""#);
    let (post, long) = (format!("POST {RECORDS}"), "x\n".repeat(MIB));
    node.post(RECORDS, &[], &long).refused(413, "limit of 1.0 MiB");
    let claim = ["Content-Length: 99999999999", "Expect: 100-continue"];
    node.call(&post, &claim).answer().refused(413, "limit");
    let chunked = || node.call(&post, &["Transfer-Encoding: chunked"]);
    chunked()
        .send(format!("{:x}\r\n{long}\r\n0\r\n\r\n", long.len()))
        .answer()
        .refused(413, "limit");
    chunked().send("2\r\nx\n\r\nnonsense\r\n").answer().refused(400, "not whole");
    drop(node.call(&post, &["Content-Length: 100"]).send("cut\nshort\n"));
    node.post(RECORDS, &["Content-Type: image/png"], "x").refused(415, "text/plain");
    node.post(RECORDS, &["Content-Encoding: br"], "x").refused(415, "gzip");
    node.post(RECORDS, &["Content-Encoding: gzip"], "x").refused(400, "Content-Encoding");
    node.post(RECORDS, &[&format!("X-Long: {}", "x".repeat(MIB))], "x").refused(431, "");
    node.post("/api/topics/../records", &[], "x").refused(400, "cannot be");
    node.call(&format!("PUT {RECORDS}"), &[]).answer().refused(405, "does not take PUT");
    node.get("/api/topic").refused(404, "nothing at this path");
    node.stop();
    assert!(store.log_names().is_empty());
}

#[test]
fn a_store_whose_users_are_unknown_admits_nobody() {
    let store = Store::new();
    store.start("user add s ann admin").feed(b"secret\n").ok();
    let node = store.serve_with("serve.allow_anonymous = true");
    node.post(RECORDS, &[ANN], "private").ok();
    drop(node);
    store.lose((0..6).map(|number| format!("ssd{number}")));
    let node = store.serve();
    node.get(RECORDS).refused(401, "Basic");
    node.call(&format!("GET {RECORDS}"), &[ANN]).answer().refused(401, "wrong");
}
