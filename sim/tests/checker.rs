//! The simulator itself: it can fail, it repeats exactly, and it shrinks.

use std::process::{Command, Output};

use stripelog_engine::Code;
use stripelog_sim::{Fault, Plan, exhaust, run, shrink};

/// Power cuts are the only fault, so the lie is all that can lose anything.
fn lying(seed: u64) -> Plan {
    Plan { disks_lie: true, faults: vec![Fault::PowerCut], ..Plan::draw(seed) }
}

fn tool(arguments: &[&str]) -> (Option<i32>, String) {
    let command = Command::new(env!("CARGO_BIN_EXE_stripelog-sim")).args(arguments).output();
    let Output { status, stdout, .. } = command.expect("the tool was built");
    (status.code(), String::from_utf8_lossy(&stdout).into_owned())
}

#[test]
fn disks_that_lie_about_flushes_are_caught() {
    for seed in 0..10 {
        assert!(run(&lying(seed), false).violation.is_some(), "seed {seed} missed the lie");
        assert_eq!(run(&Plan { disks_lie: false, ..lying(seed) }, false).violation, None);
    }
}

#[test]
fn the_exhaustive_mode_catches_them_too() {
    let code = Code::new(2, 1).unwrap();
    let plan = Plan { disks_lie: true, ..Plan::calm(0, code, 3, code, 3) };
    assert!(exhaust(&plan, 12, 0..).is_err());
}

#[test]
fn every_cut_of_a_short_workload_survives_every_loss() {
    let plan = Plan::calm(0, Code::new(2, 1).unwrap(), 3, Code::new(2, 1).unwrap(), 3);
    let exhausted = exhaust(&plan, 16, 0..).unwrap();
    assert!(exhausted.boundaries > 200, "{exhausted:?}");
    assert_eq!(exhausted.recoveries, 3 * 3 * exhausted.boundaries);
}

#[test]
fn shrinking_keeps_the_failure_and_drops_the_rest() {
    let plan = lying(1);
    let shrunk = shrink(plan.clone());
    assert!(run(&shrunk, false).violation.is_some());
    assert!(shrunk.lives < plan.lives && shrunk.ingredients().len() <= 4, "{shrunk:?}");
}

#[test]
fn a_seed_gives_the_same_trace_in_two_processes() {
    let hash =
        |text: &str| text.lines().rfind(|line| line.starts_with("trace hash")).map(String::from);
    let mut hashes = Vec::new();
    for seed in ["1", "2", "3", "4"] {
        let (first, second) = (tool(&["replay", seed]), tool(&["replay", seed]));
        assert!(first == second && first.0 == Some(0), "seed {seed} did not repeat");
        let here = run(&Plan::draw(seed.parse().unwrap()), false).trace.hash();
        assert_eq!(hash(&first.1), Some(format!("trace hash {here:016x}")));
        assert!(!hashes.contains(&here));
        hashes.push(here);
    }
}

#[test]
fn the_exit_status_tells_how_a_campaign_went() {
    let (status, report) = tool(&["--seeds", "0..4"]);
    assert_eq!((status, report.lines().last()), (Some(0), Some("seeds: 4 passed, 0 failed")));
    assert_eq!(tool(&["--seeds", "0", "--require-coverage"]).0, Some(1));
    assert_eq!(tool(&["--seeds", "9..3"]).0, Some(2));
}
