//! The figures of the index.

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

pub struct Metrics {
    pub indexed: Counter,
    pub merged: Counter,
    pub failures: Counter,
    pub partitions: Gauge,
    pub backlog: Gauge,
    pub pieces: Gauge,
    pub saved_bytes: Gauge,
    pub unsaved_bytes: Gauge,
    pub searches: Family<[(&'static str, &'static str); 1], Counter>,
    pub search_seconds: Histogram,
}

impl Metrics {
    pub fn new() -> Self {
        let (indexed, merged, failures, searches) = Default::default();
        let (partitions, backlog, pieces, saved_bytes, unsaved_bytes) = Default::default();
        let search_seconds = Histogram::new(exponential_buckets(0.001, 4.0, 9));
        Self {
            indexed,
            merged,
            failures,
            partitions,
            backlog,
            pieces,
            saved_bytes,
            unsaved_bytes,
            searches,
            search_seconds,
        }
    }

    pub fn register(&self, registry: &mut Registry) {
        for (name, help, counter) in [
            ("index_records", "Records indexed", &self.indexed),
            ("index_merges", "Merges of saved pieces of the index", &self.merged),
            ("index_failures", "Failures to read a log or to keep its index", &self.failures),
        ] {
            registry.register(name, help, counter.clone());
        }
        for (name, help, gauge) in [
            ("index_partitions", "Partitions that have an index", &self.partitions),
            ("index_backlog_records", "Records that wait to be indexed", &self.backlog),
            ("index_pieces", "Pieces of the index", &self.pieces),
            ("index_saved_bytes", "The index in the store, before parity", &self.saved_bytes),
            ("index_unsaved_bytes", "The index that is only in memory", &self.unsaved_bytes),
        ] {
            registry.register(name, help, gauge.clone());
        }
        registry.register("searches", "Searches, by outcome", self.searches.clone());
        registry.register("search_seconds", "How long searches take", self.search_seconds.clone());
    }
}

/// One partition's part of a gauge, which goes when this does.
pub struct Share {
    all: Gauge,
    own: usize,
}

impl Share {
    pub fn of(all: &Gauge) -> Self {
        Self { all: all.clone(), own: 0 }
    }

    pub fn set(&mut self, own: usize) {
        self.all.inc_by(own as i64 - self.own as i64);
        self.own = own;
    }

    pub fn own(&self) -> usize {
        self.own
    }

    pub fn all(&self) -> usize {
        self.all.get() as usize
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0);
    }
}
