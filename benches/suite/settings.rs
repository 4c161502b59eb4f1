//! How to measure.

use std::{num::NonZero, path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use stripelog::bench::Workload;
use stripelog_ec::Code;

#[derive(clap::Args)]
pub struct Settings {
    /// A folder on the disk to measure; what is put there is removed
    #[arg(long, default_value = "target")]
    pub dir: PathBuf,
    /// The page to write into; the charts go in a folder next to it
    #[arg(long, default_value = "docs/performance.md")]
    pub page: PathBuf,
    /// How many turns each contender gets, after one to warm up
    #[arg(long, default_value = "3")]
    pub rounds: NonZero<usize>,
    /// The length of a turn
    #[arg(long = "seconds", value_name = "SECONDS", default_value = "1.5", value_parser = seconds)]
    pub turn: Duration,
    /// Leave out the peers, which is quicker when only Stripelog's own figures matter
    #[arg(long, requires = "only")]
    pub no_peers: bool,
    /// ISA-L's shared library
    #[arg(long, default_value = "libisal.so.2")]
    pub isal: PathBuf,
    /// The length of the file in the row `text`
    #[arg(long, default_value = "4GiB", value_parser = size)]
    pub text_size: usize,
    /// The length of each log in the row `scan`
    #[arg(long, default_value = "512MiB", value_parser = size)]
    pub scan_size: usize,
    /// The length of a record in the row `untuned`
    #[arg(long, default_value = "3000", value_parser = size)]
    pub size: usize,
    /// How many records wait at once in the row `untuned`
    #[arg(long, default_value = "300")]
    pub in_flight: NonZero<usize>,
    /// How many logs take turns in the row `untuned`
    #[arg(long, default_value = "77")]
    pub logs: NonZero<usize>,
    /// The code in the row `untuned`
    #[arg(long, default_value = "5+2")]
    pub code: Code,
}

impl Settings {
    pub fn workload(&self, record_bytes: usize, in_flight: usize, logs: usize) -> Workload {
        Workload { record_bytes, in_flight, logs, duration: self.turn }
    }

    /// A busy node's load.
    pub fn busy(&self) -> Workload {
        self.workload(1 << 10, 1024, 1000)
    }
}

fn seconds(text: &str) -> Result<Duration> {
    let duration = Duration::try_from_secs_f64(text.parse()?)?;
    ensure!(duration >= Duration::from_millis(10), "it must be at least 0.01");
    Ok(duration)
}

fn size(text: &str) -> Result<usize> {
    let ByteSize(bytes) = text.parse().map_err(anyhow::Error::msg)?;
    ensure!(bytes > 0, "it must be at least one byte");
    Ok(bytes.try_into()?)
}
