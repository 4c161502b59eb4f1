use std::{num::NonZeroUsize, path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use serde::Serialize;
use stripelog_engine::limits::MAX_ENTRY_BYTES;

use super::global::Global;
use crate::{
    bench::{self, Measurement, Workload},
    held::Held,
    traffic::TierTraffic,
    units,
};

/// Looking up after every commit would cost what is being measured.
const LOOK_EVERY: Duration = Duration::from_millis(20);

/// Measure durable appends, to scratch logs that are then removed
#[derive(clap::Args)]
pub struct Args {
    /// The store's folder
    pub store: PathBuf,
    /// The size of each record, which is a commit of its own
    #[arg(long, default_value = "1KiB", value_parser = record_size)]
    size: usize,
    /// How many commits wait at once
    #[arg(long, value_name = "N", default_value = "1024")]
    in_flight: NonZeroUsize,
    /// How many logs take turns
    #[arg(long, value_name = "N", default_value = "1000")]
    logs: NonZeroUsize,
    /// For how long to append
    #[arg(long, value_name = "N", default_value = "10", value_parser = units::seconds)]
    seconds: Duration,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn record_size(text: &str) -> Result<usize> {
    let (bytes, limit) = (units::size(text)?, MAX_ENTRY_BYTES as u64);
    ensure!((1..=limit).contains(&bytes), "choose from 1 byte to the limit of {}", ByteSize(limit));
    Ok(bytes as usize)
}

#[derive(Serialize)]
struct Figures {
    user_bytes: u64,
    commits: u64,
    seconds: f64,
    bytes_per_second: f64,
    commits_per_second: f64,
    p50_us: u64,
    p99_us: u64,
    max_us: u64,
    ssd_written: u64,
    ssd_read: u64,
    hdd_written: u64,
    ssd: TierTraffic,
    hdd: TierTraffic,
    filled_store: bool,
}

impl Args {
    pub fn run(self, global: Global<'_>) -> Result<()> {
        let console = &**global.console;
        let workload = Workload {
            record_bytes: self.size,
            in_flight: self.in_flight.get(),
            logs: self.logs.get(),
            duration: self.seconds,
        };
        let _turn = global.take_turn("bench")?;
        let measurement = global.site(&self.store)?.write(|Held { store, .. }| {
            console.defer_interruption();
            let bar =
                console.progress("{wide_bar} {percent}%", Some(self.seconds.as_millis() as u64));
            let mut next_look = Duration::ZERO;
            let may_go_on = |elapsed: Duration| {
                if elapsed < next_look {
                    return true;
                }
                next_look = elapsed + LOOK_EVERY;
                bar.set_position(elapsed.as_millis() as u64);
                console.check_interruption().is_ok()
            };
            Ok(bench::run(store, workload, may_go_on)?)
        })?;
        let figures = Figures::of(&measurement);
        if figures.filled_store {
            console.warn("the store filled up, so the run stopped early; its logs are removed");
        }
        if self.json {
            console.print_json(&figures)
        } else {
            console.print(figures.describe().as_bytes())
        }
    }
}

impl Figures {
    fn of(measurement: &Measurement) -> Self {
        let &Measurement { user_bytes, elapsed, ref latencies, ssd, hdd, filled_store } =
            measurement;
        let (commits, seconds) = (latencies.len(), elapsed.as_secs_f64());
        Self {
            user_bytes,
            commits,
            seconds,
            bytes_per_second: user_bytes as f64 / seconds,
            commits_per_second: commits as f64 / seconds,
            p50_us: latencies.value_at_quantile(0.5),
            p99_us: latencies.value_at_quantile(0.99),
            max_us: latencies.max(),
            ssd_written: ssd.written(),
            ssd_read: ssd.read,
            hdd_written: hdd.written(),
            ssd: TierTraffic::new(ssd, user_bytes),
            hdd: TierTraffic::new(hdd, user_bytes),
            filled_store,
        }
    }

    fn describe(&self) -> String {
        let Self { commits, seconds, commits_per_second, p50_us, p99_us, max_us, .. } = self;
        format!(
            "Appended:    {} in {commits} commits and {seconds:.2} s, the final flush included\n\
             Throughput:  {}/s, {commits_per_second:.0} commits/s\n\
             Latency:     p50 {p50_us} µs, p99 {p99_us} µs, max {max_us} µs\n\n{}",
            ByteSize(self.user_bytes),
            ByteSize(self.bytes_per_second as u64),
            TierTraffic::table(self.ssd, self.hdd),
        )
    }
}
