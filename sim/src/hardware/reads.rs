//! Measures one reader of records that are only on the HDDs.

use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use stripelog_disk::{BufferPool, Disk, Host};
use stripelog_engine::{Offset, Result, Tier};

use super::{Latency, node::Node, writes::Kept};

const COLD_READS: usize = 600;
const LATE_BY: Duration = Duration::from_secs(1);

/// How a node serves reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reads {
    /// To read one record, whose chunk is not cached, with the arms anywhere.
    pub cold_latency: Latency,
    /// The same while the HDD that most of them need answers a second late.
    pub cold_latency_with_late_hdd: Latency,
    /// What one reader gets in a second as it reads the logs, one after the other.
    pub scan_bytes_per_second: f64,
}

/// Leaves each arm at a random place, as other work would.
fn scatter_arms(node: &Node, rng: &mut Rng) {
    let (hdds, pool) = (node.machine.tier(Tier::Hdd), BufferPool::new(0));
    let prompt = hdds.iter().zip(&node.hdds).filter(|(_, model)| model.borrow().late_by.is_zero());
    let reads = prompt
        .map(|(hdd, _)| hdd)
        .map(|hdd| hdd.read(rng.u64(..hdd.blocks()), pool.take_blocks(1)));
    node.machine.block_on(join_all(reads));
}

/// Gives the length of the records at `offsets`, and how long they took to read.
fn read(node: &Node, kept: &Kept, offsets: std::ops::Range<u64>) -> Result<(usize, Duration)> {
    let mut reader = kept.log.read(Offset(offsets.start)..Offset(offsets.end));
    let world = node.machine.world.clone();
    node.machine.block_on(async move {
        let (began, mut bytes) = (world.now(), 0);
        while let Some(entry) = reader.next().await? {
            bytes += entry.data.len();
        }
        Ok((bytes, world.now() - began))
    })
}

pub(super) fn measure(node: &Node, kept: &[Kept]) -> Result<Reads> {
    let rng = &mut Rng::with_seed(0);
    let (mut bytes, mut time) = (0, Duration::ZERO);
    for log in kept {
        scatter_arms(node, rng);
        let scanned = read(node, log, log.offsets.clone())?;
        (bytes, time) = (bytes + scanned.0, time + scanned.1);
    }

    let scan_bytes_per_second = bytes as f64 / time.as_secs_f64();
    let work = || node.hdds.iter().map(|hdd| hdd.borrow().busy()).collect::<Vec<_>>();
    let (before, cold_latency, after) = (work(), read_cold(node, kept, rng)?, work());
    let busiest =
        (0..after.len()).max_by_key(|&nth| after[nth] - before[nth]).expect("there are HDDs");
    node.hdds[busiest].borrow_mut().late_by = LATE_BY;
    let cold_latency_with_late_hdd = read_cold(node, kept, rng)?;
    Ok(Reads { cold_latency, cold_latency_with_late_hdd, scan_bytes_per_second })
}

fn read_cold(node: &Node, kept: &[Kept], rng: &mut Rng) -> Result<Latency> {
    let hdd_work = || node.hdds.iter().map(|hdd| hdd.borrow().busy()).sum::<Duration>();
    let mut latencies = Vec::new();
    for log in kept.iter().cycle().take(COLD_READS) {
        scatter_arms(node, rng);
        let (offset, work_before) = (rng.u64(log.offsets.clone()), hdd_work());
        let (_, latency) = read(node, log, offset..offset + 1)?;
        // So little is kept that some reads find their chunk in the cache.
        latencies.extend((hdd_work() > work_before).then_some(latency));
    }
    if latencies.is_empty() {
        let problem = "the cache holds all the records, so no read is cold; raise the volume";
        return Err(stripelog_engine::Error::Invalid(problem.to_owned()));
    }
    Ok(Latency::of(latencies))
}
