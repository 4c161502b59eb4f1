//! `GET /api/topics`.

use std::collections::HashMap;

use axum::{extract::State, response::Response};
use serde::Serialize;
use stripelog_access::Right;

use crate::{body, caller::Caller, parts::Node, refusal::Refusal};

#[derive(Serialize)]
struct TopicRow<'a> {
    name: &'a str,
    readable: bool,
    indexed: bool,
    compressed: bool,
    records: u64,
    bytes: u64,
    partitions: Vec<PartitionRow>,
}

#[derive(Serialize)]
struct PartitionRow {
    partition: u32,
    start: u64,
    end: u64,
    bytes: u64,
}

pub(crate) async fn list(State(node): Node, caller: Caller) -> Result<Response, Refusal> {
    let permit = node.gate.reserve(body::SMALL_GUESS_BYTES).await;
    let (topics, logs) = (node.topics.list(), node.topics.store().logs().await?);
    let make = move || {
        let logs: HashMap<_, _> = logs.iter().map(|log| (log.name.as_str(), log)).collect();
        let rows = topics.iter().filter(|it| caller.principal.may_see(&it.name)).map(|topic| {
            let partitions = topic.partitions.values().filter_map(|it| {
                let log = logs.get(it.log.name())?;
                let (start, end) = (log.start.0, log.end.0);
                Some(PartitionRow { partition: it.number, start, end, bytes: log.bytes })
            });
            let partitions: Vec<_> = partitions.collect();
            TopicRow {
                name: &topic.name,
                readable: caller.principal.may(Right::Read, &topic.name),
                indexed: topic.settings.index == Some(true),
                compressed: topic.settings.compress == Some(true),
                records: partitions.iter().fold(0, |sum, it| sum.saturating_add(it.end - it.start)),
                bytes: partitions.iter().map(|it| it.bytes).sum(),
                partitions,
            }
        });
        body::json_line(&rows.collect::<Vec<_>>())
    };
    body::answer(permit, body::JSON, make).await
}
