//! Takes a request through memory, conversion and the store.

use std::{num::NonZero, sync::Arc, thread::available_parallelism};

use bytes::Bytes;
use jiff::tz::TimeZone;
use prometheus_client::registry::Registry;
use stripelog_access::Gate;
use stripelog_engine::{Error, limits::MAX_KEY_BYTES};
use stripelog_topics::{Settings, TopicError, Topics, check_topic};
use tokio::{sync::Semaphore, task::JoinHandle};

use crate::{
    Encoding, IntakeError, IntakeOptions, Request, Taken,
    convert::convert,
    metrics::Metrics,
    partition::{self, Turns},
    records::{Converted, Records},
    time::Clock,
};

const DEFAULTS: Settings = Settings { compress: Some(true), index: Some(true) };
/// Work on this much text takes about as long as handing it to another thread.
const INLINE_BYTES: usize = 32 << 10;
/// A body whose length as text is unknown gets this many times its own, and again if that is too little.
const GROWTH: usize = 16;

/// Stores records that come as text, JSON, OTLP or syslog. Clones are one intake.
#[derive(Clone)]
pub struct Intake(Arc<Shared>);

struct Shared {
    topics: Topics,
    gate: Gate,
    options: IntakeOptions,
    zone: TimeZone,
    metrics: Metrics,
    /// Bounds the memory that conversions need on the side. Two for each core, so that none idles
    /// while a turn is handed on.
    workers: Semaphore,
    turns: Turns,
}

impl Intake {
    /// It writes to `topics`, with the memory that `gate` lends.
    pub fn new(topics: Topics, gate: Gate, options: IntakeOptions) -> Self {
        let workers = Semaphore::new(2 * available_parallelism().map_or(1, NonZero::get));
        let (metrics, turns) = Default::default();
        let zone = options.time_zone.clone().unwrap_or_else(TimeZone::system);
        Self(Arc::new(Shared { topics, gate, options, zone, metrics, workers, turns }))
    }

    /// Its limits and defaults.
    pub fn options(&self) -> &IntakeOptions {
        &self.0.options
    }

    /// Adds its metrics.
    pub fn register(&self, registry: &mut Registry) {
        self.0.metrics.register(registry);
    }

    /// Stores all of a request in one partition, or none of it, and answers once that is durable.
    /// Dropping the future does not withdraw the request.
    pub async fn take(&self, request: Request) -> Result<Taken, IntakeError> {
        let intake = self.clone();
        joined(tokio::spawn(async move {
            let source = if request.format.is_otlp() { "otlp" } else { "http" };
            let taken = intake.take_now(request).await;
            intake.metrics().count(source, taken.as_ref().ok());
            taken
        }))
        .await
    }

    async fn take_now(&self, request: Request) -> Result<Taken, IntakeError> {
        let Request { topic, format, encoding, key, body, mut permit } = request;
        let IntakeOptions { max_body_bytes, max_inflated_bytes, .. } = *self.options();
        check_topic(&topic).map_err(TopicError::from)?;
        if body.len() > max_body_bytes {
            return Err(IntakeError::too_large("the body", max_body_bytes));
        }
        if key.as_ref().is_some_and(|key| key.len() > MAX_KEY_BYTES) {
            return Err(IntakeError::too_large("the key", MAX_KEY_BYTES));
        }
        let is_as_sent = encoding == Encoding::Identity && !format.is_otlp();
        let (held, mut room) = (permit.bytes(), body.len());
        let converted = loop {
            if !is_as_sent {
                room = room.saturating_mul(GROWTH).max(INLINE_BYTES).min(max_inflated_bytes);
            }
            // Batches take about as much as their text at most, and that text may be a copy.
            let needed = held + if is_as_sent { room } else { 2 * room };
            permit.grow(needed - permit.bytes()).await;
            let (body, records) = (body.clone(), self.records(&topic, key.clone()));
            match self.work(room, move || convert(&body, encoding, format, room, records)).await? {
                Some(converted) => break converted,
                None if room < max_inflated_bytes => {}
                None => return Err(IntakeError::too_large("the body, once expanded,", room)),
            }
        };
        drop(body);
        permit.shrink_to(converted.batches.iter().map(|batch| batch.bytes).sum());
        self.store(&topic, key.as_deref(), &converted).await
    }

    pub(crate) fn gate(&self) -> &Gate {
        &self.0.gate
    }

    pub(crate) fn metrics(&self) -> &Metrics {
        &self.0.metrics
    }

    pub(crate) fn records(&self, topic: &str, key: Option<Bytes>) -> Records {
        let settings = self.0.topics.get(topic).map_or(DEFAULTS, |it| it.settings.or(DEFAULTS));
        let clock = Clock::new(jiff::Timestamp::now(), self.0.zone.clone());
        Records::new(clock, key, settings.compress == Some(true))
    }

    /// Runs a conversion of up to `bytes` of text where it holds up no other task.
    pub(crate) async fn work<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce() -> Result<T, IntakeError> + Send + 'static,
    ) -> Result<T, IntakeError> {
        if bytes <= INLINE_BYTES {
            return work();
        }
        let _worker = self.0.workers.acquire().await;
        joined(tokio::task::spawn_blocking(work)).await
    }

    pub(crate) async fn store(
        &self,
        topic: &str,
        key: Option<&[u8]>,
        Converted { batches, counts }: &Converted,
    ) -> Result<Taken, IntakeError> {
        if batches.is_empty() {
            return Ok(*counts);
        }
        let Shared { topics, options, turns, .. } = &*self.0;
        let mut topic = topics.ensure(topic, options.partitions, DEFAULTS).await?;
        if topic.partitions.len() < topic.width() as usize && key.is_some() {
            topic = topics.grow(&topic.name, topic.width()).await?;
        }
        let partition = match key {
            Some(key) => topic.partitions.get(&partition::of_key(key, topic.width())),
            None => turns.next(&topic),
        };
        let partition = partition.ok_or_else(|| TopicError::Unknown(topic.name.clone()))?;
        let appends = batches.iter().map(|batch| batch.entry.clone());
        let commit =
            appends.fold(topics.store().commit(), |it, entry| it.append(&partition.log, entry));
        let offset = commit.await?.first().map(|offset| offset.0);
        Ok(Taken { partition: Some(partition.number), offset, ..*counts })
    }
}

async fn joined<T>(task: JoinHandle<Result<T, IntakeError>>) -> Result<T, IntakeError> {
    match task.await.map_err(|error| error.try_into_panic()) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => Err(Error::Closed.into()),
    }
}
