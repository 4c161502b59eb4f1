//! The metrics of the store, as of one moment.

use std::fmt;

use prometheus_client::{
    encoding::{EncodeMetric, MetricEncoder, NoLabelSet},
    metrics::{MetricType, counter::ConstCounter, gauge::ConstGauge},
    registry::Registry,
};
use stripelog_engine::{Counters, DiskState, DiskStatus, Health, Latencies, Status, Tier};
use stripelog_topics::Topics;

type Labels = Vec<(&'static str, String)>;

/// A counter or a gauge, with its values by their labels.
#[derive(Debug)]
struct Series(MetricType, Vec<(Labels, f64)>);

impl EncodeMetric for Series {
    fn encode(&self, mut encoder: MetricEncoder) -> fmt::Result {
        self.1.iter().try_for_each(|(labels, value)| match self.0 {
            MetricType::Counter => ConstCounter::new(*value).encode(encoder.encode_family(labels)?),
            _ => ConstGauge::new(*value).encode(encoder.encode_family(labels)?),
        })
    }

    fn metric_type(&self) -> MetricType {
        self.0
    }
}

fn gauges(values: impl IntoIterator<Item = (Labels, f64)>) -> Series {
    Series(MetricType::Gauge, values.into_iter().collect())
}

fn counters(values: impl IntoIterator<Item = (Labels, u64)>) -> Series {
    Series(
        MetricType::Counter,
        values.into_iter().map(|(labels, it)| (labels, it as f64)).collect(),
    )
}

fn label(name: &'static str, value: impl ToString) -> Labels {
    vec![(name, value.to_string())]
}

#[derive(Debug)]
struct Histogram(Latencies);

impl EncodeMetric for Histogram {
    fn encode(&self, mut encoder: MetricEncoder) -> fmt::Result {
        let buckets = self
            .0
            .buckets()
            .map(|(bound, n)| (bound.map_or(f64::INFINITY, |it| it.as_secs_f64()), n));
        let buckets: Vec<_> = buckets.collect();
        let count = buckets.iter().map(|(_, count)| count).sum();
        encoder.encode_histogram::<NoLabelSet>(self.0.total().as_secs_f64(), count, &buckets, None)
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Histogram
    }
}

pub(super) fn register(registry: &mut Registry, status: &Status, topics: &Topics) {
    let version = gauges([(label("version", env!("CARGO_PKG_VERSION")), 1.0)]);
    registry.register("build_info", "The release that is running", version);
    let latencies = Histogram(topics.store().append_latencies());
    registry.register(
        "append_seconds",
        "From submitting an append to its being durable",
        latencies,
    );
    register_condition(registry, status);
    register_traffic(registry, status);
    register_disks(registry, &status.disks);
    let records = topics.list().into_iter().map(|topic| {
        let offsets = topic.partitions.values().filter_map(|it| it.watch.offsets().ok());
        (label("topic", &topic.name), offsets.fold(0, |sum: u64, it| sum.saturating_add(it.end.0)))
    });
    registry.register("topic_records", "Records ever added to a topic", counters(records));
}

fn register_condition(registry: &mut Registry, status: &Status) {
    let healths = [Health::Ok, Health::Degraded, Health::Damaged];
    let healths = healths.map(|it| (label("health", it), f64::from(it == status.health)));
    registry.register("health", "1 for the health that the store is in", gauges(healths));

    let losses = [(Tier::Ssd, status.ssd_losses), (Tier::Hdd, status.hdd_losses)].into_iter();
    let losses = losses.filter(|(tier, _)| status.disks.iter().any(|it| it.tier == *tier));
    let losses = losses.map(|(tier, count)| (label("tier", tier), count as f64));
    registry.register("survivable_losses", "How many more disks can be lost", gauges(losses));

    let (rebuild, scrub) = (status.rebuild.as_ref(), &status.scrub);
    let (checked, to_check) = scrub.progress.unwrap_or_default();
    for (name, help, value) in [
        ("writable", "1 while the disks allow writes", status.is_writable.into()),
        ("full", "1 while there is no room for more", status.is_full.into()),
        ("used_bytes", "HDD space in use, parity included", status.used_bytes),
        ("free_bytes", "HDD space left, parity included", status.free_bytes),
        ("buffer_bytes", "Memory of entries that wait to go to the HDDs", status.buffer_bytes),
        ("metadata_bytes", "Memory of logs, keys and their indexes", status.metadata_bytes),
        (
            "rebuild_done_bytes",
            "What the present rebuild has done",
            rebuild.map_or(0, |it| it.done_bytes),
        ),
        ("rebuild_left_bytes", "What is left to rebuild", rebuild.map_or(0, |it| it.left_bytes)),
        (
            "rebuild_blocked",
            "1 while a rebuild cannot go on",
            rebuild.is_some_and(|it| it.obstacle.is_some()).into(),
        ),
        ("scrub_done_bytes", "What the present scrub has checked", checked),
        (
            "scrub_left_bytes",
            "What the present scrub has yet to check",
            to_check.saturating_sub(checked),
        ),
    ] {
        registry.register(name, help, ConstGauge::new(value as f64));
    }
    let age = scrub.last_finished.map_or(f64::NAN, |ago| ago.as_secs_f64());
    let help = "Since a scrub last finished; NaN if none has";
    registry.register("scrub_age_seconds", help, ConstGauge::new(age));
    let repaired = ConstCounter::new(scrub.repaired_blocks);
    registry.register("repaired_blocks", "Blocks repaired by scrubs and on reading", repaired);
}

fn register_traffic(registry: &mut Registry, status: &Status) {
    let tiers = [(Tier::Ssd, status.ssd), (Tier::Hdd, status.hdd)];
    let written = tiers.into_iter().flat_map(|(tier, it)| {
        let kinds = [
            ("payload", it.payload),
            ("parity", it.parity),
            ("padding", it.padding),
            ("metadata", it.metadata),
            ("upkeep", it.upkeep),
        ];
        kinds.map(|(kind, bytes)| ([label("tier", tier), label("kind", kind)].concat(), bytes))
    });
    registry.register("written_bytes", "Bytes written to a tier", counters(written));
    let read = tiers.map(|(tier, it)| (label("tier", tier), it.read));
    registry.register("read_bytes", "Bytes read from a tier", counters(read));
    let ratios = tiers.map(|(tier, it)| {
        let ratio = if it.payload > 0 { it.written() as f64 / it.payload as f64 } else { f64::NAN };
        (label("tier", tier), ratio)
    });
    let help = "Bytes written to a tier for each byte of payload, since the store was made";
    registry.register("write_amplification", help, gauges(ratios));
}

fn register_disks(registry: &mut Registry, disks: &[DiskStatus]) {
    let labels = |disk: &DiskStatus| [label("disk", disk.id), label("tier", disk.tier)].concat();
    let states = disks.iter().flat_map(|disk| {
        [DiskState::Ok, DiskState::Slow, DiskState::Failed, DiskState::Missing]
            .map(|it| ([labels(disk), label("state", it)].concat(), f64::from(it == disk.state)))
    });
    registry.register("disk_state", "1 for the state that a disk is in", gauges(states));
    let hdds = disks.iter().filter(|disk| disk.tier == Tier::Hdd);
    let used = hdds.map(|disk| (labels(disk), disk.used_bytes as f64));
    registry.register("disk_used_bytes", "Space in use on an HDD", gauges(used));

    let mut count = |name, help, pick: fn(&Counters) -> u64| {
        let values = disks.iter().map(|disk| (labels(disk), pick(&disk.counters)));
        registry.register(name, help, counters(values));
    };
    count("disk_reads", "Read operations", |it| it.reads);
    count("disk_read_bytes", "Bytes read", |it| it.bytes_read);
    count("disk_writes", "Write operations", |it| it.writes);
    count("disk_written_bytes", "Bytes written", |it| it.bytes_written);
    count("disk_errors", "Operations that failed or timed out", |it| it.errors);
    count("disk_bad_blocks", "Blocks that failed their checksums", |it| it.bad_blocks);
}
