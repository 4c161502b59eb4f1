//! Turns a search into pages of hits, in a way that another opening of the store can continue.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use stripelog_http::Shown;
use stripelog_search::{Cursor, Hit, Request, Search, SearchError, SearchOptions};
use tokio::runtime::Runtime;

use super::{Part, Sink};
use crate::{held::Held, settings, terminal::WrongUsage};

/// Pages grow from this, so that `| head` is quick and so is a long list.
const FIRST_PAGE_HITS: u64 = 100;
const MAX_PAGE_HITS: u64 = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub topic: String,
    pub query: String,
    /// Microseconds since the Unix epoch, both included.
    pub since: Option<i64>,
    pub until: Option<i64>,
    /// Whether the hits are JSON objects with commas between them, or else the records as lines.
    pub is_json: bool,
    pub count: Option<u64>,
    pub reached: Reached,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Reached {
    /// Known for JSON, from the first page on.
    pub total: Option<u64>,
    pub unindexed: u64,
    hits: u64,
    next: Option<Cursor>,
    is_done: bool,
}

impl Finding {
    pub(super) async fn send(self, held: &Held, sink: &mut Sink<'_>) -> Result<()> {
        if let Some(daemon) = &held.daemon {
            let _context = daemon.runtime.enter();
            return self.send_pages(&daemon.search, sink).await;
        }
        let runtime = Runtime::new().context("cannot start threads; raise the limit on them")?;
        let _context = runtime.enter();
        // Nobody else is waiting, and Ctrl-C ends it.
        let options =
            SearchOptions { timeout: Duration::MAX, ..settings::read(&held.folder)?.search };
        self.send_pages(&Search::read_only(held.topics().await?, options), sink).await
    }

    async fn send_pages(mut self, search: &Search, sink: &mut Sink<'_>) -> Result<()> {
        let mut backlog = u64::MAX;
        while !self.reached.is_done {
            let answer = search.query(&self.topic, self.request()).await.map_err(explain)?;
            // A whole answer is worth waiting for, as long as the index gains on the log.
            if self.reached.next.is_none() && (1..backlog).contains(&answer.unindexed) {
                backlog = answer.unindexed;
                continue;
            }
            let mut text = Vec::new();
            for hit in &answer.hits {
                self.write(hit, &mut text)?;
                self.reached.hits += 1;
            }
            let reached = &mut self.reached;
            reached.total = reached.total.or(answer.total);
            reached.unindexed = reached.unindexed.max(answer.unindexed);
            reached.next = answer.next;
            reached.is_done =
                answer.next.is_none() || self.count.is_some_and(|count| reached.hits >= count);
            sink(Part::Hits(*reached), &[&text])?;
        }
        Ok(())
    }

    fn request(&self) -> Request {
        let Reached { hits, next, total, .. } = self.reached;
        let wanted = self.count.map_or(FIRST_PAGE_HITS.max(10 * hits), |count| count - hits);
        Request {
            query: self.query.clone(),
            since: self.since,
            until: self.until,
            count: wanted.min(MAX_PAGE_HITS) as usize,
            page: next,
            total: self.is_json && total.is_none(),
            histogram: None,
        }
    }

    fn write(&self, hit: &Hit, text: &mut Vec<u8>) -> Result<()> {
        if self.is_json {
            text.extend_from_slice(if self.reached.hits == 0 { b"\n" } else { b",\n" });
            serde_json::to_writer(text, &Shown { partition: hit.partition, record: hit.record() })?;
        } else {
            text.extend_from_slice(hit.value.as_deref().unwrap_or_default());
            text.push(b'\n');
        }
        Ok(())
    }
}

fn explain(error: SearchError) -> anyhow::Error {
    match error {
        SearchError::BadQuery(bad) => WrongUsage(bad.to_string()).into(),
        SearchError::UnknownTopic(_) => {
            anyhow::anyhow!("{error}; `stripelog topic list` shows those there are")
        }
        SearchError::Store(error) => error.into(),
        error => error.into(),
    }
}
