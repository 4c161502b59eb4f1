//! `/healthz` and `/api/status`.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{extract::State, http::StatusCode, response::Response};
use stripelog_engine::Store;
use tokio::sync::Mutex;

use crate::{body, caller::Caller, parts::Node, refusal::Refusal};

/// Anyone may ask, and a large store's status takes the engine a while.
const FRESH_FOR: Duration = Duration::from_millis(250);

type Verdict = (StatusCode, String);

pub(crate) struct Readiness {
    store: Store,
    latest: Mutex<Option<(Instant, Verdict)>>,
}

impl Readiness {
    pub fn new(store: Store) -> Arc<Self> {
        Arc::new(Self { store, latest: Mutex::default() })
    }

    async fn judge(&self) -> Verdict {
        let (is_ready, word) = match self.store.status().await {
            Ok(status) if status.is_full => (false, "full".to_owned()),
            Ok(status) if status.is_writable => (true, status.health.to_string()),
            Ok(_) => (false, "unwritable".to_owned()),
            Err(_) => (false, "closed".to_owned()),
        };
        (if is_ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, word + "\n")
    }
}

pub(crate) async fn healthz(State(readiness): State<Arc<Readiness>>) -> Verdict {
    let mut latest = readiness.latest.lock().await;
    if let Some((_, verdict)) = latest.as_ref().filter(|(at, _)| at.elapsed() < FRESH_FOR) {
        return verdict.clone();
    }
    let verdict = readiness.judge().await;
    *latest = Some((Instant::now(), verdict.clone()));
    verdict
}

pub(crate) async fn status(State(node): Node, caller: Caller) -> Result<Response, Refusal> {
    caller.check_monitor()?;
    let permit = node.gate.reserve(body::SMALL_GUESS_BYTES).await;
    let status = node.topics.store().status().await?;
    body::answer(permit, body::JSON, move || ((node.describe)(status) + "\n").into()).await
}
