//! The simulator's command line.

mod campaign;
mod exhaustive;
mod predict;
mod replay;

use std::{ops::Range, process::ExitCode, time::Duration};

use clap::{Parser, Subcommand};

/// A run is mostly small allocations, which this makes cheaper.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the Stripelog engine on simulated disks that fail, and checks its promises.
///
/// Exits with 1 if one is broken.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Arguments {
    /// The seeds to run, such as 0..1000 [default: 0..1000, or 0.. with --duration]
    #[arg(long, value_parser = parse_seeds)]
    seeds: Option<Range<u64>>,
    /// Stop after this long, such as 90s or 8h
    #[arg(long, value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// Run on this many threads [default: all cores]
    #[arg(long)]
    jobs: Option<std::num::NonZero<usize>>,
    /// Fail unless every fault fired and every rare branch was reached
    #[arg(long)]
    require_coverage: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Run one seed, and print every event and the hash of the trace
    Replay(replay::Replay),
    /// Find the fewest lives, faults and kinds of work with which a seed still fails
    Shrink {
        /// A seed that fails
        seed: u64,
    },
    /// Cut the power at every IO boundary of a short workload, with every choice of lost disks
    Exhaustive(exhaustive::Exhaustive),
    /// Predict the throughput, latency and rebuild time of a node, from models of its disks
    Predict(Box<stripelog_sim::hardware::Scenario>),
}

fn parse_seeds(text: &str) -> Result<Range<u64>, String> {
    let number = |text: &str| {
        text.trim().parse::<u64>().map_err(|_| "write one seed, or a range such as 0..1000")
    };
    let seeds = match text.split_once("..") {
        None => number(text).map(|seed| seed..seed.saturating_add(1))?,
        Some((start, "")) => number(start)?..u64::MAX,
        Some((start, end)) => number(start)?..number(end)?,
    };
    if seeds.is_empty() {
        Err("the range has no seeds; its end is not included".into())
    } else {
        Ok(seeds)
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, Into::into)
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let out = &mut std::io::stdout().lock();
    let passed = match arguments.command {
        Some(Command::Replay(replay)) => replay.run(out),
        Some(Command::Shrink { seed }) => replay::shrink(seed, out),
        Some(Command::Exhaustive(exhaustive)) => exhaustive.run(out),
        Some(Command::Predict(scenario)) => predict::run(&scenario, out),
        None => {
            let last = if arguments.duration.is_some() { u64::MAX } else { 1000 };
            let jobs = arguments.jobs.map_or_else(cores, Into::into);
            let tally = campaign::run(arguments.seeds.unwrap_or(0..last), arguments.duration, jobs);
            tally.print(arguments.require_coverage, out)
        }
    };
    match passed {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            if error.kind() != std::io::ErrorKind::BrokenPipe {
                eprintln!("stripelog-sim: {error}");
            }
            ExitCode::FAILURE
        }
    }
}
