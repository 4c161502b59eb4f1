//! What a monitoring system sees of a node.

use std::collections::BTreeSet;

use crate::support::{MIB, Store, lines};

const ALERTS: &str = include_str!("../../packaging/alerts.yml");
const MANUAL: &str = include_str!("../../docs/monitoring.md");

fn metrics_named_in(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !(c.is_ascii_alphanumeric() || c == '_'));
    words.filter(|it| it.starts_with("stripelog_") || it.starts_with("process_")).collect()
}

#[test]
fn the_figures_agree_with_the_status() {
    let store = Store::new();
    store.append("a", lines(1, MIB));
    store.lose(["hdd1"]);
    let node = store.serve();
    node.post("/api/topics/b/records", &[], "x\n").ok();

    let (status, printed) = (node.get("/api/status").json(), store.status());
    for field in ["id", "health", "problems", "next_step", "hdd_losses", "data_code"] {
        assert_eq!(status[field], printed[field], "{field}");
    }
    assert_eq!(node.get("/healthz").text(), "degraded\n");
    for (series, value) in [
        (r#"health{health="degraded"}"#, 1.0),
        (r#"health{health="ok"}"#, 0.0),
        (r#"survivable_losses{tier="hdd"}"#, 1.0),
        (r#"disk_state{disk="7",tier="hdd",state="missing"}"#, 1.0),
        (r#"append_seconds_bucket{le="+Inf"}"#, 1.0),
        (r#"topic_records_total{topic="b"}"#, 1.0),
        (r#"http_requests_total{route="append",code="200"}"#, 1.0),
    ] {
        assert_eq!(node.metric(&format!("stripelog_{series}")), value, "{series}");
    }
    assert!(node.metric(r#"stripelog_write_amplification{tier="hdd"}"#) >= 1.5);
}

#[test]
fn a_node_that_takes_no_writes_is_not_ready() {
    let store = Store::new();
    store.append("a", "x\n");
    store.lose(["hdd0", "hdd1", "hdd2", "hdd3"]);
    store.serve().get("/healthz").refused(503, "unwritable");
}

#[test]
fn the_alerts_name_metrics_that_exist_and_the_manual_names_all() {
    let store = Store::new();
    let node = store.serve();
    // A family is left out while it has no series.
    node.post("/api/topics/a/records", &[], "x\n").ok();
    node.get("/api/topics/a/search").ok();
    let text = node.get("/metrics").text();
    let types = text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    let offered: BTreeSet<&str> = types.collect();
    for name in metrics_named_in(ALERTS) {
        assert!(offered.contains(name.trim_end_matches("_bucket")), "{name} is not in {text}");
    }
    for name in offered {
        let name = name.trim_start_matches("stripelog_");
        assert!(MANUAL.contains(&format!("`{name}`")), "the manual lacks {name}");
    }
}
