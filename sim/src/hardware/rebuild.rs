//! Estimates a rebuild by playing a sample of its IO on the disk models, without the engine.
//!
//! For each band that had a zone on the lost HDD, k zones are read and one is written.

use std::{cmp::Reverse, collections::BinaryHeap, time::Duration};

use fastrand::Rng;
use stripelog_engine::Layout;

use super::{BLOCK, Hdd, Scenario};
use crate::{Access, Timing};

const SAMPLE_BANDS: u64 = 256;

/// How long an otherwise idle node takes to rebuild one full HDD.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rebuild {
    /// Into free space on the other HDDs. `None` if every band lies on all of them.
    pub spread: Option<Duration>,
    /// Onto one new HDD.
    pub onto_replacement: Duration,
}

#[derive(Clone, Copy)]
enum Destination {
    Spread,
    Replacement,
}

/// A zone, as its disk and its first block.
type Place = (usize, u64);

/// The work on one band.
struct Job {
    sources: Vec<Place>,
    target: Place,
    done_blocks: u64,
    has_read: bool,
}

struct Sample<'a> {
    scenario: &'a Scenario,
    layout: &'a Layout,
    destination: Destination,
    /// The first is the replacement.
    hdds: Vec<Hdd>,
    rng: Rng,
    jobs_begun: u64,
}

impl Sample<'_> {
    fn next_job(&mut self) -> Option<Job> {
        if self.jobs_begun == SAMPLE_BANDS {
            return None;
        }
        self.jobs_begun += 1;
        let (zones, zone_blocks) =
            (self.scenario.zones(self.layout), self.layout.zone_bytes / BLOCK);
        let mut survivors: Vec<Place> =
            (1..self.hdds.len()).map(|hdd| (hdd, self.rng.u64(..zones) * zone_blocks)).collect();
        // The band lies on the first k+m-1 of them.
        self.rng.shuffle(&mut survivors);
        let target = match self.destination {
            Destination::Spread => survivors[self.layout.data_code.shards() - 1],
            Destination::Replacement => (0, self.jobs_begun % zones * zone_blocks),
        };
        survivors.truncate(self.layout.data_code.data());
        Some(Job { sources: survivors, target, done_blocks: 0, has_read: false })
    }

    /// Starts a job's next reads, write or flush. Gives when that ends, and whether the job does.
    fn step(&mut self, now: Duration, job: &mut Job) -> (Duration, bool) {
        let left = self.layout.zone_bytes / BLOCK - job.done_blocks;
        let (done, count) = (job.done_blocks, left.min(self.scenario.rebuild_step.0 / BLOCK));
        let blocks = |first: u64| first + done..first + done + count;
        let mut start = |hdd: usize, access| self.hdds[hdd].completion(now, &access, &mut self.rng);
        if left == 0 {
            (start(job.target.0, Access::Flush), true)
        } else if std::mem::take(&mut job.has_read) {
            job.done_blocks += count;
            (start(job.target.0, Access::Write(blocks(job.target.1))), false)
        } else {
            job.has_read = true;
            let reads = job.sources.iter().map(|&(hdd, at)| start(hdd, Access::Read(blocks(at))));
            (reads.fold(now, Duration::max), false)
        }
    }

    fn run(mut self, bands_at_once: usize) -> Duration {
        let mut jobs: Vec<Option<Job>> = (0..bands_at_once).map(|_| self.next_job()).collect();
        let mut due: BinaryHeap<_> =
            (0..bands_at_once).map(|lane| Reverse((Duration::ZERO, lane))).collect();
        let mut last = Duration::ZERO;
        while let Some(Reverse((now, lane))) = due.pop() {
            last = now;
            let Some(job) = &mut jobs[lane] else { continue };
            let (next, is_finished) = self.step(now, job);
            if is_finished {
                jobs[lane] = self.next_job();
            }
            due.push(Reverse((next, lane)));
        }
        last
    }
}

pub(super) fn estimate(scenario: &Scenario, layout: &Layout) -> Rebuild {
    // More bands at once keep more disks busy, but make each seek more.
    let fastest = |destination| {
        let times = (1..=scenario.rebuild_bands.get().into()).map(|bands_at_once| {
            let mut rng = Rng::with_seed(0);
            let hdds = (0..scenario.hdds).map(|_| Hdd::new(scenario.hdd, rng.f64())).collect();
            Sample { scenario, layout, destination, hdds, rng, jobs_begun: 0 }.run(bands_at_once)
        });
        let sample = times.min().expect("at least one band at once");
        sample.mul_f64(scenario.zones(layout) as f64 / SAMPLE_BANDS as f64)
    };
    let has_spare = usize::from(scenario.hdds) > layout.data_code.shards();
    Rebuild {
        spread: has_spare.then(|| fastest(Destination::Spread)),
        onto_replacement: fastest(Destination::Replacement),
    }
}
