//! What the timed benchmarks share.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use anyhow::Result;
use criterion::{Criterion, SamplingMode, Throughput};
use stripelog_benches::scratch::{Scratch, Shape};

pub fn scratch(shape: Shape) -> Result<Scratch> {
    Scratch::new(env!("CARGO_TARGET_TMPDIR"), shape)
}

/// Measures `call`, which says how much of its time counts, and so can leave out its preparation.
pub fn measure(
    criterion: &mut Criterion,
    name: &str,
    bytes: usize,
    mut call: impl FnMut() -> Result<Duration>,
) {
    let mut group = criterion.benchmark_group(env!("CARGO_CRATE_NAME"));
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    group.throughput(Throughput::Bytes(bytes as u64)).bench_function(name, |bencher| {
        bencher.iter_custom(|calls| (0..calls).map(|_| call().expect("the call succeeds")).sum());
    });
}

pub fn time<T, E: Into<anyhow::Error>>(call: impl FnOnce() -> Result<T, E>) -> Result<Duration> {
    let start = Instant::now();
    // Dropped only after the clock is read.
    let _outcome = black_box(call().map_err(Into::into)?);
    Ok(start.elapsed())
}
