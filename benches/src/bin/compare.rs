//! Measures durable appends to Stripelog and to three copies of raft-engine, turn by turn.

use std::{
    num::NonZero,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use bytesize::ByteSize;
use clap::Parser;
use hdrhistogram::Histogram;
use stripelog::bench::{self, Workload};
use stripelog_benches::{Scratch, device, raft::Replicas};

/// Both survive the loss of two disks: Stripelog at 4+2, and raft-engine with this many copies.
const COPIES: usize = 3;

/// Measures durable appends to Stripelog at 4+2 and to three copies of raft-engine, turn by turn.
#[derive(Parser)]
struct Arguments {
    /// A folder on the disk to measure; what is put there is removed
    #[arg(long, default_value = "target")]
    dir: PathBuf,
    /// The length of each record
    #[arg(long, default_value = "1KiB")]
    size: ByteSize,
    /// How many records wait at once
    #[arg(long, default_value = "1024")]
    in_flight: NonZero<usize>,
    /// How many logs take turns
    #[arg(long, default_value = "1000")]
    logs: NonZero<usize>,
    /// The length of each turn
    #[arg(long, default_value = "3")]
    seconds: NonZero<u64>,
    /// How many turns each gets
    #[arg(long, default_value = "5")]
    rounds: NonZero<usize>,
}

/// Runs one turn, prints it, and gives its MB/s.
fn turn(
    name: &str,
    dir: &Path,
    run: impl FnOnce() -> Result<(u64, Duration, Histogram<u64>)>,
) -> Result<f64> {
    // What the turn before left in the caches, or has yet to discard, is not this one's cost.
    rustix::fs::syncfs(std::fs::File::open(dir)?)?;
    let before = device::bytes_written(dir);
    let (user_bytes, elapsed, latencies) = run()?;
    let written = device::bytes_written(dir).zip(before).map(|(after, before)| after - before);
    let amplification =
        written.map_or("-".to_owned(), |it| format!("{:.2}", it as f64 / user_bytes as f64));
    let speed = user_bytes as f64 / 1e6 / elapsed.as_secs_f64();
    let [p50, p99] = [0.5, 0.99].map(|quantile| latencies.value_at_quantile(quantile));
    println!("{name:<16}{speed:>9.1}{p50:>9}{p99:>9}{amplification:>22}");
    Ok(speed)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2] + values[(values.len() - 1) / 2]) / 2.0
}

fn main() -> Result<()> {
    let Arguments { dir, size, in_flight, logs, seconds, rounds } = Arguments::parse();
    anyhow::ensure!(size.0 > 0, "--size must be at least one byte");
    let workload = Workload {
        record_bytes: size.0 as usize,
        in_flight: in_flight.get(),
        logs: logs.get(),
        duration: Duration::from_secs(seconds.get()),
    };
    let scratch = Scratch::new(&dir)?;
    let mut replicas = Replicas::new(&dir, COPIES, workload)?;
    // As the peer has prefilled files to write over, Stripelog gets zones that were used before.
    bench::run(&scratch.store, workload, |_| true)?;
    println!("{:<16}{:>9}{:>9}{:>9}{:>22}", "", "MB/s", "p50 us", "p99 us", "device bytes a byte");
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..rounds.get() {
        ours.push(turn("stripelog 4+2", &dir, || {
            let measured = bench::run(&scratch.store, workload, |_| true)?;
            Ok((measured.user_bytes, measured.elapsed, measured.latencies))
        })?);
        theirs.push(turn("raft-engine x3", &dir, || replicas.run())?);
    }
    let (ours, theirs) = (median(ours), median(theirs));
    println!("medians: {ours:.1} and {theirs:.1} MB/s, a ratio of {:.2}", ours / theirs);
    Ok(())
}
