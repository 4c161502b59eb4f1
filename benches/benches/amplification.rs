//! Write amplification, as a Criterion measurement: bytes written to a tier for each user byte.

use std::{cell::LazyCell, time::Duration};

use criterion::{
    Criterion, SamplingMode, Throughput, criterion_group, criterion_main,
    measurement::{Measurement, ValueFormatter},
};
use stripelog::bench::Workload;
use stripelog_benches::scratch::{self, Scratch, Shape};
use stripelog_engine::Tier;

/// Values come from `iter_custom`, so there is nothing to start or end.
struct Ratio;

impl Measurement for Ratio {
    type Intermediate = ();
    type Value = f64;

    fn start(&self) {}

    fn end(&self, (): ()) -> f64 {
        0.0
    }

    fn add(&self, one: &f64, other: &f64) -> f64 {
        one + other
    }

    fn zero(&self) -> f64 {
        0.0
    }

    fn to_f64(&self, value: &f64) -> f64 {
        *value
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        self
    }
}

impl ValueFormatter for Ratio {
    fn scale_values(&self, _: f64, _: &mut [f64]) -> &'static str {
        "bytes a byte"
    }

    fn scale_throughputs(&self, typical: f64, _: &Throughput, values: &mut [f64]) -> &'static str {
        self.scale_values(typical, values)
    }

    fn scale_for_machines(&self, values: &mut [f64]) -> &'static str {
        self.scale_values(1.0, values)
    }
}

/// Each figure is varied alone, from a busy node's.
fn cases() -> Vec<(&'static str, Workload)> {
    let duration = Duration::from_millis(200);
    let busy = Workload { record_bytes: 1 << 10, in_flight: 1024, logs: 1000, duration };
    let sizes = [64, 256, 64 << 10, 8 << 20].map(|record_bytes| Workload { record_bytes, ..busy });
    let flights = [1, 8, 64].map(|in_flight| Workload { in_flight, ..busy });
    let logs = [1, 10_000].map(|logs| Workload { logs, ..busy });
    let workloads = sizes.into_iter().chain(flights).chain(logs).map(|workload| ("4+2", workload));
    workloads.chain(["2+1", "4+2", "8+2", "8+3"].map(|code| (code, busy))).collect()
}

fn amplification(criterion: &mut Criterion<Ratio>) {
    let mut group = criterion.benchmark_group("amplification");
    group.sampling_mode(SamplingMode::Flat);
    for (code, workload) in cases() {
        // Lazy, so that a case which is filtered out costs nothing.
        let opened = LazyCell::new(|| {
            let shape = Shape::of(code.parse().expect("a valid code"));
            let folder = Scratch::new(env!("CARGO_TARGET_TMPDIR"), shape).expect("a scratch store");
            (folder.open().expect("it opens"), folder)
        });
        let Workload { record_bytes, in_flight, logs, .. } = workload;
        for tier in [Tier::Ssd, Tier::Hdd] {
            let ratio = |_| {
                let run = scratch::append(&opened.0, workload).expect("a run");
                let moved = if tier == Tier::Ssd { run.ssd } else { run.hdd };
                run.per_byte(moved.expect("the store counts both tiers").written)
            };
            let name = format!("{tier}/{code}/{record_bytes} B x {in_flight}, {logs} logs");
            group.bench_function(name, |bencher| {
                bencher.iter_custom(|runs| (0..runs).map(ratio).sum());
            });
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .with_measurement(Ratio)
        .sample_size(10)
        .warm_up_time(Duration::from_millis(1))
        .measurement_time(Duration::from_secs(3));
    targets = amplification
}
criterion_main!(benches);
