//! Whole runs of the simulator: a fixed slice of seeds, and every seed that ever failed.

use stripelog_sim::{Plan, run};

/// About a minute on two cores, in the profile of the tests.
const SLICE: u64 = 1200;

fn assert_pass(seeds: impl Iterator<Item = u64>) {
    let failures: Vec<String> = seeds
        .filter_map(|seed| Some(format!("{seed}: {}", run(&Plan::draw(seed), false).violation?)))
        .collect();
    assert_eq!(failures, Vec::<String>::new());
}

#[test]
fn the_first_even_seeds_pass() {
    assert_pass((0..SLICE).step_by(2));
}

#[test]
fn the_first_odd_seeds_pass() {
    assert_pass((1..SLICE).step_by(2));
}

#[test]
fn seeds_that_once_failed_pass() {
    let listed = include_str!("failed-seeds.txt").lines().filter(|line| !line.starts_with('#'));
    assert_pass(listed.map(|line| line.parse().unwrap()));
}
