//! Write amplification, as a Criterion measurement: bytes written to a tier for each user byte.

use std::time::Duration;

use criterion::{
    Criterion, SamplingMode, Throughput, criterion_group, criterion_main,
    measurement::{Measurement, ValueFormatter},
};
use stripelog::bench::{self, Workload};
use stripelog_benches::Scratch;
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

fn amplification(criterion: &mut Criterion<Ratio>) {
    let scratch = Scratch::new(env!("CARGO_TARGET_TMPDIR")).expect("a scratch store");
    let mut group = criterion.benchmark_group("amplification");
    group.sampling_mode(SamplingMode::Flat);
    for (name, record_bytes, in_flight, logs) in [
        ("1KiB x 1024", 1 << 10, 1024, 1000),
        ("1KiB x 64", 1 << 10, 64, 1000),
        ("8MiB x 4", 8 << 20, 4, 4),
        ("256B x 1", 256, 1, 1),
    ] {
        let workload =
            Workload { record_bytes, in_flight, logs, duration: Duration::from_millis(500) };
        for tier in [Tier::Ssd, Tier::Hdd] {
            let ratio = |_| {
                let run = bench::run(&scratch.store, workload, |_| true).expect("a run");
                let traffic = if tier == Tier::Ssd { run.ssd } else { run.hdd };
                traffic.written() as f64 / run.user_bytes as f64
            };
            group.bench_function(format!("{name}/{tier}"), |bencher| {
                bencher.iter_custom(|runs| (0..runs).map(ratio).sum());
            });
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().with_measurement(Ratio).sample_size(10).warm_up_time(Duration::from_millis(1));
    targets = amplification
}
criterion_main!(benches);
