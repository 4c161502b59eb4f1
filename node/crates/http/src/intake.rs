//! `POST /api/topics/TOPIC/records` and `POST /v1/logs`.

use axum::{
    Json,
    body::Body,
    extract::{
        Path, Query, State,
        rejection::{PathRejection, QueryRejection},
    },
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use serde::Deserialize;
use stripelog_access::Right;
use stripelog_intake::{Encoding, Format, IntakeError, Request, Taken, otlp};

use crate::{
    body,
    caller::Caller,
    parts::{Node, Parts},
    refusal::{Refusal, SHORTLY},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Asked {
    key: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AskedOfOtlp {
    topic: Option<String>,
    key: Option<String>,
}

impl From<IntakeError> for Refusal {
    fn from(error: IntakeError) -> Self {
        let status =
            StatusCode::from_u16(error.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let retry_after = (status == StatusCode::SERVICE_UNAVAILABLE).then_some(SHORTLY);
        Self { retry_after, ..Self::new(status, error) }
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, Refusal> {
    let text = headers.get(name).map(|value| str::from_utf8(value.as_bytes())).transpose();
    text.map_err(|_| Refusal::bad(format!("the header {name} is not UTF-8")))
}

struct Post<'a> {
    topic: &'a str,
    format: Format,
    key: Option<String>,
    headers: &'a HeaderMap,
    body: Body,
}

impl Post<'_> {
    /// Whatever can be refused without the body is refused before it is read.
    async fn take(self, node: &Parts, caller: &Caller) -> Result<Taken, Refusal> {
        let Self { topic, format, key, headers, body } = self;
        let encoding = Encoding::parse(text(headers, "content-encoding")?)?;
        let key = key.or(text(headers, "x-stripelog-key")?.map(str::to_owned)).map(Bytes::from);
        caller.admit(Right::Write, topic)?;
        let (body, permit) =
            body::receive(&node.gate, body, node.intake.options().max_body_bytes).await?;
        caller.charge(Right::Write, topic, body.len());
        // A body can take minutes to come.
        caller.check(Right::Write, topic)?;
        let request = Request { topic: topic.to_owned(), format, encoding, key, body, permit };
        Ok(node.intake.take(request).await?)
    }
}

pub(crate) async fn records(
    State(node): Node,
    caller: Caller,
    topic: Result<Path<String>, PathRejection>,
    asked: Result<Query<Asked>, QueryRejection>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Taken>, Refusal> {
    let (Path(topic), Query(Asked { key })) = (topic?, asked?);
    let format = Format::of_records(text(&headers, "content-type")?)?;
    Post { topic: &topic, format, key, headers: &headers, body }
        .take(&node, &caller)
        .await
        .map(Json)
}

/// Answers in the request's own encoding, as the protocol demands, also when it refuses.
pub(crate) async fn otlp(
    State(node): Node,
    caller: Result<Caller, Refusal>,
    asked: Result<Query<AskedOfOtlp>, QueryRejection>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let format = Format::of_otlp(text(&headers, "content-type")?)?;
    let taken = async {
        let (caller, Query(AskedOfOtlp { topic, key })) = (caller?, asked?);
        let topic = topic.as_deref().or(text(&headers, "x-stripelog-topic")?);
        let topic = topic.unwrap_or(&node.intake.options().otlp_topic);
        Post { topic, format, key, headers: &headers, body }.take(&node, &caller).await
    };
    let refusal = taken.await.err();
    let (content_type, bytes) = otlp::answer(format, refusal.as_ref().map(|it| it.error.as_str()));
    let body = ([(header::CONTENT_TYPE, content_type)], bytes);
    Ok(match refusal {
        Some(refusal) => refusal.with_body(body),
        None => body.into_response(),
    })
}
