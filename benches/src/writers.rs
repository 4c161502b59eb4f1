//! Threads that each commit, wait for the acknowledgement, and commit again.

use std::{
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;

use crate::{interrupt, sample::Sample};

/// Runs each of `writers` on a thread for `duration`. Each call commits `commit_bytes`. The time
/// ends after `finish`, and begins once all the threads have started.
pub fn run<W: FnMut() -> Result<()> + Send>(
    writers: Vec<W>,
    commit_bytes: usize,
    duration: Duration,
    finish: impl FnOnce() -> Result<()>,
) -> Result<Sample> {
    let (ready, go) = (Barrier::new(writers.len() + 1), Barrier::new(writers.len() + 1));
    let mut latencies = Vec::new();
    let sample = thread::scope(|scope| {
        let start = |writer| {
            scope.spawn(|| {
                ready.wait();
                go.wait();
                write_for(duration, writer)
            })
        };
        let threads: Vec<_> = writers.into_iter().map(start).collect();
        ready.wait();
        Sample::of(|| {
            go.wait();
            for thread in threads {
                latencies.extend(thread.join().expect("a writer panicked")?);
            }
            finish()?;
            Ok((latencies.len() * commit_bytes) as u64)
        })
    })?;
    let middle = latencies.len() / 2;
    Ok(Sample { latency: Some(*latencies.select_nth_unstable(middle).1), ..sample })
}

fn write_for(duration: Duration, mut commit: impl FnMut() -> Result<()>) -> Result<Vec<Duration>> {
    let (start, mut latencies) = (Instant::now(), Vec::new());
    let mut sent = Duration::ZERO;
    while latencies.is_empty() || sent < duration {
        interrupt::check()?;
        commit()?;
        let acknowledged = start.elapsed();
        latencies.push(acknowledged - sent);
        sent = acknowledged;
    }
    Ok(latencies)
}
