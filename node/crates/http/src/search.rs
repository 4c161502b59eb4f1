//! `GET /api/topics/TOPIC/search`.

use axum::{
    extract::{
        Path, Query, State,
        rejection::{PathRejection, QueryRejection},
    },
    http::StatusCode,
    response::Response,
};
use serde::{Deserialize, Serialize};
use stripelog_access::Right;
use stripelog_search::{Answer, Cursor, Request, SearchError};

use crate::{
    body,
    caller::Caller,
    parts::Node,
    refusal::{Refusal, SHORTLY},
    shown::{Shown, Time},
};

/// Reserved before a search starts, so that none does while memory is short.
const GUESS_BYTES: usize = 256 << 10;
/// Of a hit, and of its JSON apart from the key and the value.
const HIT_BYTES: usize = 192;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Asked {
    #[serde(default)]
    q: String,
    since: Option<String>,
    until: Option<String>,
    #[serde(alias = "limit")]
    count: Option<usize>,
    page: Option<Cursor>,
    total: Option<bool>,
    histogram: Option<usize>,
}

#[derive(Serialize)]
struct Found<'a> {
    total: Option<u64>,
    hits: Vec<Shown<'a>>,
    next: Option<Cursor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    histogram: Option<Buckets<'a>>,
    unindexed: u64,
}

#[derive(Serialize)]
struct Buckets<'a> {
    start: Time,
    step_us: i64,
    counts: &'a [u64],
}

impl<'a> Found<'a> {
    fn of(answer: &'a Answer) -> Self {
        let hits =
            answer.hits.iter().map(|it| Shown { partition: it.partition, record: it.record() });
        let histogram = answer.histogram.as_ref().map(|it| Buckets {
            start: Time(it.start),
            step_us: it.step,
            counts: &it.counts,
        });
        let Answer { total, next, unindexed, .. } = *answer;
        Self { total, hits: hits.collect(), next, histogram, unindexed }
    }
}

impl From<SearchError> for Refusal {
    fn from(error: SearchError) -> Self {
        match error {
            SearchError::BadQuery(bad) => {
                let cause =
                    format!("bad query at character {}: {}", bad.place.start + 1, bad.problem);
                Self { place: Some(bad.place), ..Self::bad(cause) }
            }
            SearchError::UnknownTopic(_) => Self::not_found(error),
            SearchError::Busy => {
                Self::new(StatusCode::TOO_MANY_REQUESTS, error).retry_after(SHORTLY)
            }
            SearchError::TimedOut(_) => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
            SearchError::Store(error) => error.into(),
            _ => Self::unavailable(error),
        }
    }
}

pub(crate) async fn search(
    State(node): Node,
    caller: Caller,
    topic: Result<Path<String>, PathRejection>,
    asked: Result<Query<Asked>, QueryRejection>,
) -> Result<Response, Refusal> {
    let (Path(topic), Query(asked)) = (topic?, asked?);
    caller.admit(Right::Read, &topic)?;
    let (since, until) = node.times(asked.since.as_deref(), asked.until.as_deref())?;
    let usual = Request::default();
    let request = Request {
        query: asked.q,
        since,
        until,
        count: asked.count.unwrap_or(usual.count),
        page: asked.page,
        total: asked.total.unwrap_or(usual.total),
        histogram: asked.histogram,
    };
    let mut permit = node.gate.reserve(GUESS_BYTES).await;
    let answer = node.search.query(&topic, request).await?;
    let parts = answer.hits.iter().flat_map(|hit| [&hit.key, &hit.value]).flatten();
    let bytes = parts.map(Vec::len).sum::<usize>() + answer.hits.len() * HIT_BYTES;
    permit.grow((3 * bytes).saturating_sub(GUESS_BYTES)).await;
    body::answer(permit, body::JSON, move || {
        let json = body::json_line(&Found::of(&answer));
        caller.charge(Right::Read, &topic, json.len());
        json
    })
    .await
}
