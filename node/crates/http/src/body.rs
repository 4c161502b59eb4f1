//! Bodies that are whole in memory, and count against the node's budget while they are.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use bytesize::ByteSize;
use futures_util::StreamExt;
use serde::Serialize;
use stripelog_access::{Gate, Permit};
use tokio::{task::spawn_blocking, time::timeout};

use crate::refusal::Refusal;

pub(crate) const JSON: &str = "application/json";
/// Reserved before an answer about the node is made. So little does not queue behind bulk, and an
/// overloaded node can still be watched.
pub(crate) const SMALL_GUESS_BYTES: usize = 16 << 10;

/// A sender that has stalled is noticed only when its turn comes. This clears a crowd of them at once.
const MEMORY_PATIENCE: Duration = Duration::from_secs(60);

/// Takes memory as the bytes arrive, so that merely claiming a length ties up none.
pub(crate) async fn receive(
    gate: &Gate,
    body: Body,
    limit: usize,
) -> Result<(Bytes, Permit), Refusal> {
    let too_large = || {
        let limit = ByteSize(limit as u64);
        let cause = format!("the body is past the limit of {limit}; send it in parts");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, cause)
    };
    let claimed = body.size_hint().exact();
    if claimed.is_some_and(|claimed| claimed > limit as u64) {
        return Err(too_large());
    }
    let most = claimed.map_or(limit, |claimed| claimed as usize);
    let (mut chunks, mut pace) = (body.into_data_stream(), gate.pace());
    let (mut bytes, mut permit) = (Vec::new(), gate.expect(most));
    loop {
        let chunk = pace.wait(chunks.next()).await;
        let chunk = chunk.map_err(|slow| Refusal::new(StatusCode::REQUEST_TIMEOUT, slow))?;
        let Some(chunk) = chunk else { break };
        let chunk =
            chunk.map_err(|cause| Refusal::bad(format!("the body is not whole: {cause}")))?;
        pace.moved(chunk.len());
        let needed = bytes.len() + chunk.len();
        if needed > most {
            return Err(too_large());
        }
        if needed > permit.bytes() {
            let capacity = most.min(4 * needed);
            let grown = timeout(MEMORY_PATIENCE, permit.grow(capacity - permit.bytes())).await;
            grown.map_err(|_| Refusal::unavailable("the node is overloaded; send it again"))?;
            bytes.reserve_exact(capacity - bytes.len());
        }
        bytes.extend_from_slice(&chunk);
    }
    bytes.shrink_to_fit();
    permit.shrink_to(bytes.len());
    Ok((bytes.into(), permit))
}

struct Held {
    bytes: Vec<u8>,
    _permit: Permit,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Makes an answer on a blocking thread. It keeps as much of `permit` as it takes, until it is sent.
pub(crate) async fn answer(
    mut permit: Permit,
    content_type: &'static str,
    make: impl FnOnce() -> Vec<u8> + Send + 'static,
) -> Result<Response, Refusal> {
    let mut bytes = spawn_blocking(make).await?;
    bytes.shrink_to_fit();
    permit.grow(bytes.len().saturating_sub(permit.bytes())).await;
    permit.shrink_to(bytes.len());
    let body = Bytes::from_owner(Held { bytes, _permit: permit });
    Ok(([(header::CONTENT_TYPE, content_type)], body).into_response())
}

pub(crate) fn json_line(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("all keys are strings");
    line.push(b'\n');
    line
}
