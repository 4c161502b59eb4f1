//! The metrics of HTTP itself.

use std::time::Duration;

use axum::http::StatusCode;
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

/// Labels come from a fixed list, never from what a client sent.
type Route = [(&'static str, &'static str); 1];
type Code = [(&'static str, u16); 1];

#[derive(Clone)]
pub(crate) struct Requests {
    answers: Family<(Route, Code), Counter>,
    seconds: Family<Route, Histogram>,
}

impl Requests {
    pub fn register(registry: &mut Registry) -> Self {
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.00025, 4.0, 10));
        let requests =
            Self { answers: Family::default(), seconds: Family::new_with_constructor(histogram) };
        registry.register(
            "http_requests",
            "HTTP requests that were answered",
            requests.answers.clone(),
        );
        let help = "From an HTTP request's headers to those of its answer";
        registry.register("http_request_seconds", help, requests.seconds.clone());
        requests
    }

    pub fn note(&self, route: &'static str, status: StatusCode, time: Duration) {
        let route = [("route", route)];
        self.answers.get_or_create(&(route, [("code", status.as_u16())])).inc();
        self.seconds.get_or_create(&route).observe(time.as_secs_f64());
    }
}
