//! `GET /api/topics/TOPIC/records`.

// Each module uses only those above it.
mod outlet;
mod selection;

mod pump;

use axum::{
    Extension,
    extract::{
        Path, Query, State,
        rejection::{PathRejection, QueryRejection},
    },
    http::header,
    response::{IntoResponse, Response},
};
use stripelog_access::Right;
use tokio_util::sync::CancellationToken;

use crate::{caller::Caller, parts::Node, refusal::Refusal};
use pump::Pump;
use selection::{Asked, Selection};

pub(crate) async fn read(
    State(node): Node,
    caller: Caller,
    Extension(stop): Extension<CancellationToken>,
    topic: Result<Path<String>, PathRejection>,
    asked: Result<Query<Asked>, QueryRejection>,
) -> Result<Response, Refusal> {
    let (Path(topic), Query(asked)) = (topic?, asked?);
    caller.admit(Right::Read, &topic)?;
    let selection = Selection::new(&node, topic, &asked)?;
    let (outlet, body) = outlet::open(asked.format);
    tokio::spawn(Pump::new(node, caller, selection).run(outlet, stop));
    Ok(([(header::CONTENT_TYPE, asked.format.content_type())], body).into_response())
}
