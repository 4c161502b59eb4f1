//! Predicts how a node performs, by running the engine on models of its disks.
//!
//! Every figure is simulated. CPU time, memory bandwidth and the controllers between the disks and
//! the processor are not modelled, so a real node is at best this fast.

mod hdd;
mod ssd;

mod scenario;

mod node;

mod reads;
mod writes;

mod upkeep;

use std::time::Duration;

use stripelog_ec::block::BLOCK_BYTES;
use stripelog_engine::{Layout, Result};

pub use hdd::{Hdd, HddSpec};
pub use reads::Reads;
pub use scenario::Scenario;
pub use ssd::{Ssd, SsdSpec};
pub use upkeep::Upkeep;
pub use writes::Writes;

const BLOCK: u64 = BLOCK_BYTES as u64;

/// How a node would perform.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// How its store divides the disks.
    pub layout: Layout,
    /// While it only takes writes.
    pub writes: Writes,
    /// While it only serves one reader.
    pub reads: Reads,
    /// While it rebuilds, or serves a scan beside the writes.
    pub upkeep: Upkeep,
}

/// Simulates a scenario. The same one always gives the same figures.
pub fn predict(scenario: &Scenario) -> Result<Prediction> {
    scenario.validate()?;
    let node = node::Node::open(scenario, &scenario.disks(), scenario.layout())?;
    let (writes, kept) = writes::measure(&node, scenario)?;
    let reads = reads::measure(&node, &kept)?;
    let layout = node.machine.layout.clone();
    drop((node, kept));
    Ok(Prediction { upkeep: upkeep::measure(scenario)?, layout, writes, reads })
}

/// The spread of some latencies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Latency {
    /// Half were at most this.
    pub p50: Duration,
    /// 99 in 100 were at most this.
    pub p99: Duration,
}

impl Latency {
    fn of(mut samples: Vec<Duration>) -> Self {
        samples.sort_unstable();
        let at = |percent: usize| samples[(samples.len() * percent).div_ceil(100) - 1];
        Self { p50: at(50), p99: at(99) }
    }
}

fn transfer_time(bytes: u64, bytes_per_second: bytesize::ByteSize) -> Duration {
    Duration::from_secs_f64(bytes as f64 / bytes_per_second.0 as f64)
}
