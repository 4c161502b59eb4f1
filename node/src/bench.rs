//! Measures durable appends, to scratch logs that it then removes.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use futures_util::{FutureExt, future::try_join_all};
use hdrhistogram::Histogram;
use stripelog_engine::{Bytes, Error, Log, Offset, Pending, Result, Store, Traffic, Wait};

/// No name that the command line accepts has these characters.
const SCRATCH_PREFIX: &str = "(bench)/";
/// Records are cut from a random pool that is this much longer than one.
const POOL_SLACK_BYTES: usize = 8 << 20;

/// What to append. None of the numbers may be zero.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    /// The length of each record, which is an entry and a commit of its own.
    pub record_bytes: usize,
    /// How many commits wait at once, as far as [`Store::ready`] allows.
    pub in_flight: usize,
    /// How many logs take turns.
    pub logs: usize,
    /// For how long new commits are submitted.
    pub duration: Duration,
}

/// What a run did. Making and removing the scratch logs is not counted.
#[derive(Clone, Debug)]
pub struct Measurement {
    /// The bytes of the records that became durable.
    pub user_bytes: u64,
    /// From the first append to the end of the final flush.
    pub elapsed: Duration,
    /// For each commit, the microseconds from its append to its acknowledgement.
    pub latencies: Histogram<u64>,
    /// The SSDs' traffic, the final flush included.
    pub ssd: Traffic,
    /// The HDDs' traffic, likewise.
    pub hdd: Traffic,
    /// Whether it stopped early because the store was full.
    pub filled_store: bool,
}

/// Runs `workload`, blocking. It asks `may_go_on` as it goes, with the time so far.
pub fn run(
    store: &Store,
    workload: Workload,
    may_go_on: impl FnMut(Duration) -> bool,
) -> Result<Measurement> {
    // A run that was killed has left its logs behind.
    remove_scratch_logs(store).wait()?;
    let measured = measure(store, workload, may_go_on);
    let removed = remove_scratch_logs(store).wait();
    measured.and_then(|measurement| removed.map(|()| measurement))
}

async fn remove_scratch_logs(store: &Store) -> Result<()> {
    let logs = store.logs().await?;
    let scratch = logs.iter().filter(|log| log.name.starts_with(SCRATCH_PREFIX));
    try_join_all(scratch.map(async |log| store.open_log(&log.name).await?.delete().await)).await?;
    store.flush().await
}

async fn make_scratch_logs(store: &Store, count: usize) -> Result<Vec<Log>> {
    let mut logs = Vec::new();
    // In groups, so that an absurd count meets the memory budget before it is all in flight.
    for first in (0..count).step_by(4096) {
        let make = async |number| store.create_log(&format!("{SCRATCH_PREFIX}{number}")).await;
        logs.extend(try_join_all((first..count).take(4096).map(make)).await?);
    }
    store.flush().await?;
    Ok(logs)
}

fn measure(
    store: &Store,
    workload: Workload,
    mut may_go_on: impl FnMut(Duration) -> bool,
) -> Result<Measurement> {
    let Workload { record_bytes, in_flight, duration, .. } = workload;
    let mut random = fastrand::Rng::with_seed(1);
    let mut pool = vec![0; record_bytes + POOL_SLACK_BYTES];
    random.fill(&mut pool);
    let pool = Bytes::from(pool);
    let logs = make_scratch_logs(store, workload.logs).wait()?;
    let mut turns = logs.iter().cycle().zip((0..).map(|n| n * record_bytes % POOL_SLACK_BYTES));
    let mut flight = Flight::new();

    let before = store.status().wait()?;
    let start = Instant::now();
    while !flight.has_filled_store && start.elapsed() < duration && may_go_on(start.elapsed()) {
        while flight.commits.len() < in_flight
            && (flight.commits.is_empty() || store.ready().now_or_never().is_some())
            && let Some((log, at)) = turns.next()
        {
            flight
                .commits
                .push_back((Instant::now(), log.append(pool.slice(at..at + record_bytes))));
        }
        flight.land()?;
    }
    while !flight.commits.is_empty() {
        flight.land()?;
    }
    store.flush().wait()?;
    let elapsed = start.elapsed();
    let after = store.status().wait()?;
    Ok(Measurement {
        user_bytes: flight.latencies.len() * record_bytes as u64,
        elapsed,
        latencies: flight.latencies,
        ssd: after.ssd - before.ssd,
        hdd: after.hdd - before.hdd,
        filled_store: flight.has_filled_store,
    })
}

/// The commits that have no answer yet, oldest first.
struct Flight {
    commits: VecDeque<(Instant, Pending<Offset>)>,
    latencies: Histogram<u64>,
    has_filled_store: bool,
}

impl Flight {
    fn new() -> Self {
        let hour_in_micros = 3_600_000_000;
        let latencies = Histogram::new_with_max(hour_in_micros, 3).expect("the bounds are valid");
        Self { commits: VecDeque::new(), latencies, has_filled_store: false }
    }

    /// Waits for the oldest commit, and takes those after it that are done too.
    fn land(&mut self) -> Result<()> {
        let mut outcome = self.commits.front_mut().map(|(_, commit)| commit.wait());
        while let Some(landed) = outcome
            && let Some((sent, _)) = self.commits.pop_front()
        {
            match landed {
                Ok(_) => self.latencies.saturating_record(sent.elapsed().as_micros() as u64),
                Err(Error::Full) => self.has_filled_store = true,
                Err(Error::Aborted(_)) if self.has_filled_store => {}
                Err(error) => return Err(error),
            }
            outcome = self.commits.front_mut().and_then(|(_, commit)| commit.now_or_never());
        }
        Ok(())
    }
}
