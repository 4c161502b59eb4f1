//! What the HTTP interface is made from.

use std::sync::Arc;

use axum::extract::State;
use prometheus_client::registry::Registry;
use stripelog_access::Gate;
use stripelog_engine::Status;
use stripelog_intake::Intake;
use stripelog_search::Search;
use stripelog_topics::Topics;

use crate::refusal::Refusal;

/// The settings of the HTTP interface.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HttpOptions {
    /// The names, besides `localhost` and IP addresses, by which clients may reach the node without
    /// TLS. Default none.
    pub hosts: Vec<String>,
}

/// The rest of the node.
pub struct Parts {
    /// Its topics.
    pub topics: Topics,
    /// Its users, quotas and memory.
    pub gate: Gate,
    /// Takes what is posted.
    pub intake: Intake,
    /// Answers searches.
    pub search: Search,
    /// The metrics of the other parts, with the prefix `stripelog`. Those of the store, the process
    /// and HTTP are added.
    pub registry: Registry,
    /// Makes the JSON of `/api/status`. It may block.
    pub describe: Box<dyn Fn(Status) -> String + Send + Sync>,
    /// Reads a time as people type it, as microseconds since the Unix epoch.
    pub parse_time: fn(&str) -> Result<i64, String>,
    /// The settings.
    pub options: HttpOptions,
}

/// As a handler asks for them.
pub(crate) type Node = State<Arc<Parts>>;

impl Parts {
    /// The times that a request's `since` and `until` give, both included.
    pub(crate) fn times(
        &self,
        since: Option<&str>,
        until: Option<&str>,
    ) -> Result<(Option<i64>, Option<i64>), Refusal> {
        let parse = |name: &str, text: Option<&str>| {
            let time = text.filter(|it| !it.is_empty()).map(self.parse_time).transpose();
            time.map_err(|cause| {
                Refusal::bad(format!("`{name}` is not a time; {cause} (in a URL, write + as %2B)"))
            })
        };
        match (parse("since", since)?, parse("until", until)?) {
            (Some(since), Some(until)) if since > until => {
                Err(Refusal::bad("`since` is later than `until`; swap them"))
            }
            times => Ok(times),
        }
    }
}
