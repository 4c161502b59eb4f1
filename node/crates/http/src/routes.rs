//! Which handler gets which request.

use std::{sync::Arc, time::Instant};

use axum::{
    Extension, Router,
    body::Body,
    http::{Method, Request, StatusCode},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use hyper::{body::Incoming, service::Service};
use hyper_util::service::TowerToHyperService;
use stripelog_access::Peer;
use tokio_util::sync::CancellationToken;

use crate::{
    guard, health, intake, metrics, page, parts::Parts, records, refusal::Refusal, search, topics,
};

pub(crate) struct Routes {
    router: TowerToHyperService<Router>,
    hosts: Vec<String>,
    requests: metrics::Requests,
}

impl Routes {
    pub fn new(mut parts: Parts, stop: CancellationToken) -> Self {
        let requests = metrics::Requests::register(&mut parts.registry);
        let hosts = parts.options.hosts.clone();
        let readiness = health::Readiness::new(parts.topics.store().clone());
        let router = page::routes()
            .route("/healthz", get(health::healthz).with_state(readiness))
            .route("/metrics", get(metrics::metrics))
            .route("/api/status", get(health::status))
            .route("/api/topics", get(topics::list))
            .route(
                "/api/topics/{topic}/records",
                get(records::read).layer(Extension(stop)).post(intake::records),
            )
            .route("/api/topics/{topic}/search", get(search::search))
            .route("/v1/logs", post(intake::otlp))
            .fallback(async || Refusal::not_found("there is nothing at this path"))
            .method_not_allowed_fallback(async |method: Method| {
                Refusal::new(
                    StatusCode::METHOD_NOT_ALLOWED,
                    format!("this path does not take {method}"),
                )
            })
            .with_state(Arc::new(parts));
        Self { router: TowerToHyperService::new(router), hosts, requests }
    }

    pub async fn answer(&self, peer: Peer, mut request: Request<Incoming>) -> Response {
        let (began, route) = (Instant::now(), route_of(&request));
        let mut response = match guard::check(&request, &peer, &self.hosts) {
            Ok(()) => {
                request.extensions_mut().insert(peer);
                let Ok(response) = self.router.call(request.map(Body::new)).await;
                response
            }
            Err(refusal) => refusal.into_response(),
        };
        guard::protect(response.headers_mut());
        let status = response.status();
        self.requests.note(route, status, began.elapsed());
        tracing::debug!(client = %peer.address, route, status = status.as_u16(), "answered an HTTP request");
        response
    }
}

/// Its name in metrics and logs.
fn route_of(request: &Request<Incoming>) -> &'static str {
    match request.uri().path() {
        "/v1/logs" => "otlp",
        path if path.ends_with("/records") && request.method() == Method::POST => "append",
        path if path.ends_with("/records") => "read",
        path if path.ends_with("/search") => "search",
        _ => "other",
    }
}
