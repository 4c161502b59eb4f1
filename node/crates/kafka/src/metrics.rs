//! What the broker counts.

use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::refusal::Refusal;

type CounterByLabel = Family<[(&'static str, String); 1], Counter>;

/// Clones count together.
#[derive(Clone)]
pub(crate) struct Metrics {
    requests: CounterByLabel,
    refusals: CounterByLabel,
    produce_seconds: Histogram,
    pub produced_bytes: Counter,
    pub produced_records: Counter,
    pub resent_batches: Counter,
    pub fetched_bytes: Counter,
    pub faults: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        Self {
            requests: Family::default(),
            refusals: Family::default(),
            produce_seconds: Histogram::new(exponential_buckets(0.000_125, 2.0, 18)),
            produced_bytes: Counter::default(),
            produced_records: Counter::default(),
            resent_batches: Counter::default(),
            fetched_bytes: Counter::default(),
            faults: Counter::default(),
        }
    }

    pub fn requested(&self, key: ApiKey) {
        self.requests.get_or_create(&[("api", format!("{key:?}"))]).inc();
    }

    pub fn produced_in(&self, time: Duration) {
        self.produce_seconds.observe(time.as_secs_f64());
    }

    /// Counts a partition's error. Many clients do not show its message, so it is logged too, ever
    /// more rarely.
    pub fn refused(&self, refusal: &Refusal) {
        let code = format!("{:?}", refusal.code);
        let count = self.refusals.get_or_create(&[("code", code.clone())]).inc() + 1;
        if count.is_power_of_two() {
            tracing::info!(code, count, cause = ?refusal.message, "refused a produce or a fetch");
        }
    }

    pub fn register(&self, registry: &mut Registry) {
        let registry = registry.sub_registry_with_prefix("kafka");
        registry.register("requests", "Requests read", self.requests.clone());
        let help = "Partitions of produce and fetch requests that got an error";
        registry.register("errors", help, self.refusals.clone());
        let help = "From reading a produce request until it is durable";
        registry.register("produce_seconds", help, self.produce_seconds.clone());
        for (name, help, counter) in [
            ("produced_bytes", "Bytes of batches stored", &self.produced_bytes),
            ("produced_records", "Records stored", &self.produced_records),
            ("resent_batches", "Batches that had been stored already", &self.resent_batches),
            ("fetched_bytes", "Bytes of batches sent to consumers", &self.fetched_bytes),
            ("bad_connections", "Connections ended for what the client did", &self.faults),
        ] {
            registry.register(name, help, counter.clone());
        }
    }
}
