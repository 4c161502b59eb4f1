//! Measures a writer that keeps a fixed number of appends in flight.

use std::{cell::RefCell, ops::Range, rc::Rc, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use stripelog_disk::Host;
use stripelog_engine::{Error, Log, Result, Tier};

use super::{BLOCK, Hdd, Latency, Scenario, node::Node};
use crate::{SimDisk, World};

/// The HDDs keep this much of the last records, for reads. The disks forget the rest as they go, so
/// that a long run takes little memory.
const KEPT_BYTES: u64 = 128 << 20;
const FORGET_EVERY_BYTES: u64 = 16 << 20;
const LONE_COMMITS: u64 = 100;

/// How a node takes writes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Writes {
    /// Users' bytes acknowledged in a second, once the buffer no longer hides the HDDs.
    pub bytes_per_second: f64,
    /// From an append to its acknowledgement under that load, back-pressure included.
    pub latency: Latency,
    /// The same with one append in flight.
    pub lone_latency: Latency,
    /// Bytes written to the SSDs for each of the user's.
    pub ssd_amplification: f64,
    /// Likewise for the HDDs.
    pub hdd_amplification: f64,
    /// How many HDDs are at work under that load, on average.
    pub busy_hdds: f64,
}

/// Offsets of a log that can still be read.
pub(super) struct Kept {
    pub log: Log,
    pub offsets: Range<u64>,
}

/// Records are numbered, and go to the logs in turn.
pub(super) struct Writer {
    world: Rc<World>,
    disks: Vec<Rc<SimDisk>>,
    hdds: Vec<Rc<RefCell<Hdd>>>,
    logs: Vec<Log>,
    record: Bytes,
    first_kept: u64,
    first_ring_block: u64,
    in_flight: usize,
    warm_up: u64,
    measured: u64,
}

/// What happened after a warm-up.
struct Stretch {
    latencies: Vec<Duration>,
    time: Duration,
    hdd_work: Duration,
}

impl Writer {
    pub fn new(node: &Node, scenario: &Scenario) -> Result<Self> {
        let (store, logs, in_flight) =
            (node.store.clone(), scenario.logs.get(), scenario.in_flight.get());
        let records = |bytes: u64| bytes.div_ceil(scenario.record.0);
        let make_logs = async move {
            try_join_all((0..logs).map(async |nth| store.log(&nth.to_string()).await)).await
        };
        Ok(Self {
            world: node.machine.world.clone(),
            disks: node.machine.disks.clone(),
            hdds: node.hdds.clone(),
            logs: node.machine.block_on(make_logs)?,
            record: vec![0; scenario.record.0 as usize].into(),
            first_kept: 0,
            first_ring_block: node.machine.layout.ring_range(Tier::Ssd).start / BLOCK,
            in_flight,
            warm_up: records(scenario.memory.0).max(in_flight as u64),
            // A whole window at least, or it could all be acknowledged along with the warm-up.
            measured: records(scenario.volume_bytes()).max(2 * in_flight as u64),
        })
    }

    /// Past the first window after the warm-up, it stops once `goes_on` says so.
    pub async fn latency_under_load(&self, goes_on: impl Fn() -> bool) -> Result<Latency> {
        let numbers = 0..self.warm_up + self.measured;
        let numbers =
            numbers.take_while(|&nth| nth <= self.warm_up + self.in_flight as u64 || goes_on());
        Ok(Latency::of(self.run(numbers, self.warm_up, self.in_flight).await?.latencies))
    }
    async fn append(&self, number: u64) -> Result<Duration> {
        if number.is_multiple_of(FORGET_EVERY_BYTES.div_ceil(self.record.len() as u64)) {
            let may_forget =
                |disk: &&Rc<SimDisk>| disk.tier() == Tier::Ssd || number < self.first_kept;
            self.disks
                .iter()
                .filter(may_forget)
                .for_each(|disk| disk.media().forget_from(self.first_ring_block));
        }
        let began = self.world.now();
        self.logs[number as usize % self.logs.len()].append(self.record.clone()).await?;
        Ok(self.world.now() - began)
    }

    async fn run(
        &self,
        numbers: impl Iterator<Item = u64>,
        warm_up: u64,
        in_flight: usize,
    ) -> Result<Stretch> {
        let clocks = || (self.world.now(), self.hdds.iter().map(|hdd| hdd.borrow().busy()).sum());
        let appends = stream::iter(numbers).map(|number| self.append(number));
        let mut appends = appends.buffer_unordered(in_flight);
        for _ in 0..warm_up {
            appends.try_next().await?;
        }
        let began: (Duration, Duration) = clocks();
        let latencies = appends.try_collect().await?;
        let ended = clocks();
        Ok(Stretch { latencies, time: ended.0 - began.0, hdd_work: ended.1 - began.1 })
    }

    /// The offset in log `nth` of its first record from `number` on.
    fn offset(&self, nth: usize, number: u64) -> u64 {
        number.saturating_sub(nth as u64).div_ceil(self.logs.len() as u64)
    }
}

pub(super) fn measure(node: &Node, scenario: &Scenario) -> Result<(Writes, Vec<Kept>)> {
    let (store, record_bytes, mut writer) =
        (node.store.clone(), scenario.record.0, Writer::new(node, scenario)?);
    let Writer { in_flight, warm_up, measured, .. } = writer;
    let loaded = LONE_COMMITS..LONE_COMMITS + warm_up + measured;
    writer.first_kept = loaded.end - KEPT_BYTES.div_ceil(record_bytes).min(measured);
    node.machine.block_on(async move {
        let lone = writer.run(0..LONE_COMMITS, 0, 1).await?;
        store.flush().await?;

        let before = store.status().await?;
        let stretch = writer.run(loaded.clone(), warm_up, in_flight).await?;
        store.flush().await?;
        let after = store.status().await?;
        let user_bytes = ((warm_up + measured) * record_bytes) as f64;
        let writes = Writes {
            bytes_per_second: (measured * record_bytes) as f64 / stretch.time.as_secs_f64(),
            latency: Latency::of(stretch.latencies),
            lone_latency: Latency::of(lone.latencies),
            ssd_amplification: (after.ssd - before.ssd).written() as f64 / user_bytes,
            hdd_amplification: (after.hdd - before.hdd).written() as f64 / user_bytes,
            busy_hdds: stretch.hdd_work.div_duration_f64(stretch.time),
        };
        let kept = writer.logs.iter().enumerate().map(|(nth, log)| Kept {
            log: log.clone(),
            offsets: writer.offset(nth, writer.first_kept)..writer.offset(nth, loaded.end),
        });
        Ok::<_, Error>((writes, kept.filter(|kept| !kept.offsets.is_empty()).collect()))
    })
}
