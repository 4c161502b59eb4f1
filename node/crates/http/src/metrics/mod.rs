//! `GET /metrics`.

mod process;
mod requests;
mod store;

use axum::{extract::State, response::Response};
use prometheus_client::{encoding::text::encode_registry, registry::Registry};

use crate::{body, caller::Caller, parts::Node, refusal::Refusal};
pub(crate) use requests::Requests;

const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(crate) async fn metrics(State(node): Node, caller: Caller) -> Result<Response, Refusal> {
    caller.check_monitor()?;
    let permit = node.gate.reserve(body::SMALL_GUESS_BYTES).await;
    let status = node.topics.store().status().await?;
    let make = move || {
        let mut moment = Registry::default();
        process::register(&mut moment);
        store::register(moment.sub_registry_with_prefix("stripelog"), &status, &node.topics);
        let mut text = String::new();
        for registry in [&moment, &node.registry] {
            encode_registry(&mut text, registry).expect("a string takes any text");
        }
        in_classic_format(&text).into()
    };
    body::answer(permit, CONTENT_TYPE, make).await
}

/// The library writes OpenMetrics, which fewer tools read. There a counter's `HELP` and `TYPE` lack
/// the `_total` of its samples.
fn in_classic_format(open_metrics: &str) -> String {
    let mut text = String::with_capacity(open_metrics.len());
    let mut lines = open_metrics.split_inclusive('\n').filter(|it| !it.starts_with("# UNIT "));
    while let Some(line) = lines.next() {
        let Some((name, help)) = line.strip_prefix("# HELP ").and_then(|it| it.split_once(' '))
        else {
            text.push_str(line);
            continue;
        };
        let (suffix, kind) = match lines.next().and_then(|it| it.split_whitespace().last()) {
            Some("counter") => ("_total", "counter"),
            Some("info") => ("_info", "gauge"),
            Some(kind @ ("gauge" | "histogram")) => ("", kind),
            _ => ("", "untyped"),
        };
        text.push_str(&format!("# HELP {name}{suffix} {help}# TYPE {name}{suffix} {kind}\n"));
    }
    text
}
