//! Shares an exhaustive run among the cores.

use std::io::{self, Write};

use stripelog_engine::Code;
use stripelog_sim::{Exhausted, Plan, exhaust};

#[derive(clap::Args)]
pub struct Exhaustive {
    /// The code of the WAL, on as many SSDs as it has shards
    #[arg(long, default_value = "4+2")]
    wal_code: Code,
    /// The code of data, on as many HDDs as it has shards
    #[arg(long, default_value = "4+2")]
    data_code: Code,
    /// The number of commits and other calls in the workload
    #[arg(long, default_value_t = 20)]
    steps: u64,
    /// The seed of the workload, and of what the cuts do to unflushed sectors
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

impl Exhaustive {
    pub fn run(self, out: &mut impl Write) -> io::Result<bool> {
        let Self { wal_code, data_code, steps, seed } = self;
        let plan = &Plan::calm(seed, wal_code, wal_code.shards(), data_code, data_code.shards());
        let jobs = crate::cores();
        let shares: Result<Vec<Exhausted>, String> = std::thread::scope(|scope| {
            let share =
                |first| scope.spawn(move || exhaust(plan, steps, (first as u64..).step_by(jobs)));
            let threads: Vec<_> = (0..jobs).map(share).collect();
            threads.into_iter().map(|thread| thread.join().expect("panics are caught")).collect()
        });
        match &shares {
            Ok(shares) => writeln!(
                out,
                "passed: {} IO boundaries, {} recoveries",
                shares.iter().map(|share| share.boundaries).sum::<u64>(),
                shares.iter().map(|share| share.recoveries).sum::<u64>(),
            )?,
            Err(violation) => writeln!(out, "FAILED {violation}")?,
        }
        Ok(shares.is_ok())
    }
}
