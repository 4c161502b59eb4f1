//! The handle of a node's index.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use prometheus_client::registry::Registry;
use stripelog_topics::Topics;
use tokio::sync::Semaphore;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    Answer, Hit, Request, SearchError, SearchOptions,
    find::{Gatherer, Patience},
    keep::{Indexes, Workers},
    limits::MAX_PAGE_BYTES,
    metrics::Metrics,
    query,
    request::Room,
    run::Run,
};

/// How many searches may wait for each one that runs.
const WAITING: usize = 16;
const MAX_REPAIRS: usize = 16;
/// Larger answers share the memory of a few full pages until they are dropped.
const SMALL_ANSWER_BYTES: usize = 256 << 10;
const FULL_PAGES: usize = 4;

/// Indexes topics and searches them. Clones share one index, which stops when the last is dropped.
#[derive(Clone)]
pub struct Search {
    indexes: Arc<Indexes>,
    workers: Arc<Workers>,
    metrics: Arc<Metrics>,
    timeout: Duration,
    admitted: Arc<Semaphore>,
    running: Arc<Semaphore>,
    answer_bytes: Arc<Semaphore>,
    _stop: Arc<DropGuard>,
}

impl Search {
    /// Keeps an index of every topic that has indexing on, in tasks of the current tokio runtime.
    pub fn start(topics: Topics, options: SearchOptions) -> Self {
        Self::new(topics, &options, true)
    }

    /// Gives the same answers as [`Search::start`], and writes nothing. What the saved index lacks, it
    /// indexes in memory when a topic is first searched.
    pub fn read_only(topics: Topics, options: SearchOptions) -> Self {
        Self::new(topics, &options, false)
    }

    fn new(topics: Topics, options: &SearchOptions, may_write: bool) -> Self {
        let (workers, metrics) = (Workers::new(options), Arc::new(Metrics::new()));
        let (stop, running) =
            (CancellationToken::new(), options.max_searches.clamp(1, u16::MAX.into()));
        Self {
            indexes: Indexes::start(
                topics,
                workers.clone(),
                metrics.clone(),
                may_write,
                stop.clone(),
            ),
            workers,
            metrics,
            timeout: options.timeout,
            admitted: Arc::new(Semaphore::new(running * (1 + WAITING))),
            running: Arc::new(Semaphore::new(running)),
            answer_bytes: Arc::new(Semaphore::new(FULL_PAGES * MAX_PAGE_BYTES)),
            _stop: Arc::new(stop.drop_guard()),
        }
    }

    /// Searches the records that were acknowledged before this call. A topic whose indexing is off is read
    /// through instead, which is slow. Dropping the future stops the search.
    pub async fn query(&self, topic: &str, request: Request) -> Result<Answer, SearchError> {
        let began = Instant::now();
        let answer = self.try_query(topic, &request).await;
        let outcome = match &answer {
            Ok(answer) if answer.unindexed > 0 => "behind",
            Ok(_) => "ok",
            Err(SearchError::BadQuery(_) | SearchError::UnknownTopic(_)) => "bad",
            Err(SearchError::Busy) => "busy",
            Err(SearchError::TimedOut(_) | SearchError::CatchingUp(_)) => "timeout",
            Err(SearchError::Damaged(_) | SearchError::Store(_)) => "failed",
        };
        self.metrics.searches.get_or_create(&[("outcome", outcome)]).inc();
        self.metrics.search_seconds.observe(began.elapsed().as_secs_f64());
        answer
    }

    async fn try_query(&self, topic: &str, request: &Request) -> Result<Answer, SearchError> {
        let query = query::parse(&request.query)?;
        let indexes =
            self.indexes.of(topic).ok_or_else(|| SearchError::UnknownTopic(topic.to_owned()))?;
        let _admitted = self.admitted.try_acquire().map_err(|_| SearchError::Busy)?;
        let attempt = || async {
            let run = Run::catch_up(&indexes).await?;
            let turn = self.running.clone().acquire_owned().await.map_err(|_| SearchError::Busy)?;
            let turn = Arc::new(turn);
            let patience = Patience::during(&turn);
            let gatherer = Gatherer::new(query.clone(), request, patience.clone());
            let mut answer = run.answer(&self.workers, gatherer, patience).await?;
            let bytes = MAX_PAGE_BYTES.min(answer.hits.iter().map(Hit::bytes).sum());
            if bytes > SMALL_ANSWER_BYTES {
                let permit = self.answer_bytes.clone().acquire_many_owned(bytes as u32).await;
                answer.room = Room { _permit: permit.ok().map(Arc::new) };
            }
            Ok(answer)
        };
        let answer = tokio::time::timeout(self.timeout, async {
            // Each attempt that meets damage has one piece built again.
            for _ in 0..MAX_REPAIRS {
                match attempt().await {
                    Err(SearchError::Damaged(cause)) => {
                        tracing::warn!(
                            topic,
                            "a piece of the index is damaged, and is built again: {cause}"
                        );
                    }
                    answer => return answer,
                }
            }
            attempt().await
        });
        answer.await.map_err(|_| match indexes.iter().map(|index| index.owed()).sum() {
            0 => SearchError::TimedOut(self.timeout),
            owed => SearchError::CatchingUp(owed),
        })?
    }

    /// Adds its metrics.
    pub fn register(&self, registry: &mut Registry) {
        self.metrics.register(registry);
    }

    /// Stops indexing, and saves what is only in memory. Call it before closing the store.
    pub async fn close(&self) {
        self.indexes.close().await;
    }
}
