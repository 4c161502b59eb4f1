//! Runs many seeds on many threads, and sums them up.

use std::{
    io::{self, IsTerminal, Write},
    ops::Range,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use stripelog_sim::{Coverage, Fault, Plan, coverage_names};

/// More would mostly be the same bug again.
const MAX_FAILURES: usize = 10;

#[derive(Default)]
pub struct Tally {
    seeds: u64,
    coverage: Coverage,
    failures: Vec<(u64, String)>,
    elapsed: Duration,
    jobs: usize,
}

pub fn run(seeds: Range<u64>, duration: Option<Duration>, jobs: usize) -> Tally {
    let started = Instant::now();
    let state = Mutex::new((seeds, Tally { jobs, ..Tally::default() }));
    let shows_progress = io::stderr().is_terminal();
    let next_seed = || {
        let (seeds, tally) = &mut *state.lock();
        let has_time = duration.is_none_or(|duration| started.elapsed() < duration);
        seeds.next().filter(|_| has_time && tally.failures.len() < MAX_FAILURES)
    };
    let work = || {
        while let Some(seed) = next_seed() {
            let report = stripelog_sim::run(&Plan::draw(seed), false);
            let (_, tally) = &mut *state.lock();
            tally.seeds += 1;
            tally.coverage.merge(&report.trace.coverage);
            tally.failures.extend(report.violation.map(|violation| (seed, violation)));
            if shows_progress && tally.seeds % 50 == 0 {
                eprint!("{} seeds, {} failed\r", tally.seeds, tally.failures.len());
            }
        }
    };
    std::thread::scope(|scope| (0..jobs).for_each(|_| drop(scope.spawn(work))));
    let (_, mut tally) = state.into_inner();
    tally.failures.sort();
    Tally { elapsed: started.elapsed(), ..tally }
}

impl Tally {
    /// Says whether the campaign passed.
    pub fn print(&self, require_coverage: bool, out: &mut impl Write) -> io::Result<bool> {
        for name in coverage_names() {
            let count = self.coverage.get(name);
            writeln!(out, "{name:<40}{count:>12}{}", if count == 0 { "  never" } else { "" })?;
        }
        let crashes =
            [Fault::PowerCut, Fault::ProcessCrash].map(|fault| self.coverage.get(fault.into()));
        let seconds = self.elapsed.as_secs_f64();
        writeln!(
            out,
            "\n{} seeds with {} crashes in {seconds:.1} s: {:.0} seeds a second on each of {} threads",
            self.seeds,
            crashes.iter().sum::<u64>(),
            self.seeds as f64 / seconds / self.jobs as f64,
            self.jobs,
        )?;
        for (seed, violation) in &self.failures {
            writeln!(out, "seed {seed} FAILED: {violation}")?;
        }
        if let Some((seed, _)) = self.failures.first() {
            writeln!(out, "next: stripelog-sim shrink {seed}, or stripelog-sim replay {seed}")?;
        }
        let failed = self.failures.len() as u64;
        writeln!(out, "seeds: {} passed, {failed} failed", self.seeds - failed)?;
        let is_covered = coverage_names().all(|name| self.coverage.get(name) > 0);
        if require_coverage && !is_covered {
            writeln!(out, "FAILED: some faults or branches were never reached")?;
        }
        Ok(failed == 0 && (is_covered || !require_coverage))
    }
}
