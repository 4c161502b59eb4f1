use std::{process::Command, sync::LazyLock, time::Duration};

use clap::Parser;
use stripelog_sim::hardware::{Prediction, Scenario, predict};

/// Small enough for a test. Later flags override it.
const SMALL: &str = "predict --hdds 12 --data-code 4+2 --memory 16MiB --volume 32MiB --logs 4 --sample 32MiB --sample-zone 4MiB";

fn with(flags: &str) -> Prediction {
    let command = <Scenario as clap::CommandFactory>::command().args_override_self(true);
    let matches = command.get_matches_from(SMALL.split(' ').chain(flags.split_whitespace()));
    predict(&clap::FromArgMatches::from_arg_matches(&matches).unwrap()).unwrap()
}

static USUAL: LazyLock<Prediction> = LazyLock::new(|| with(""));

#[test]
fn figures_lie_within_what_the_codes_and_disks_allow() {
    let Prediction { writes, reads, upkeep, .. } = &*USUAL;
    assert!((2.0..2.1).contains(&writes.ssd_amplification), "2+2: {writes:?}");
    assert!((1.5..1.6).contains(&writes.hdd_amplification), "4+2: {writes:?}");
    assert!(writes.bytes_per_second * writes.hdd_amplification < writes.busy_hdds * 200e6);
    assert!(writes.busy_hdds < 12.0);
    // Latency and flush are 70 µs, and the simulator charges a few for its own steps.
    assert!((70..90).contains(&writes.lone_latency.p50.as_micros()), "{writes:?}");
    // One read, or two with the index. On average a seek takes 8.3 ms and half a turn 4.2.
    assert!((10..30).contains(&reads.cold_latency.p50.as_millis()), "{reads:?}");
    // Four times as much is read as is written, by 11 disks.
    assert!(upkeep.rebuild_bytes_per_second < 200e6 * 11.0 / 5.0, "{upkeep:?}");
}

#[test]
fn an_hdd_that_answers_a_second_late_hardly_slows_reads() {
    let reads = USUAL.reads;
    assert!(reads.cold_latency_with_late_hdd.p99 < 3 * reads.cold_latency.p99, "{reads:?}");
}

#[test]
fn a_rebuild_or_a_scan_hardly_slows_commits() {
    let upkeep = USUAL.upkeep;
    for latency in [upkeep.latency_in_rebuild, upkeep.latency_in_scan] {
        assert!(latency.p99 < upkeep.usual_latency.p99.mul_f64(1.5), "{upkeep:?}");
    }
    assert!(upkeep.loaded_scan_bytes_per_second > 0.0);
}

#[test]
fn a_prediction_repeats_exactly() {
    assert_eq!(with(""), *USUAL);
}

#[test]
fn slower_hdds_slow_all_but_a_lone_commit() {
    let slow = with("--hdd-bandwidth 50MB --hdd-max-seek 30ms");
    assert!(slow.writes.bytes_per_second < USUAL.writes.bytes_per_second);
    assert!(slow.reads.scan_bytes_per_second < USUAL.reads.scan_bytes_per_second);
    assert!(slow.reads.cold_latency.p50 > USUAL.reads.cold_latency.p50);
    assert!(slow.upkeep.rebuild_bytes_per_second < USUAL.upkeep.rebuild_bytes_per_second);
    assert_eq!(slow.writes.lone_latency.p50, USUAL.writes.lone_latency.p50);
}

#[test]
fn a_slow_ssd_flush_is_added_to_every_commit() {
    let added = with("--ssd-flush 2020us").writes.lone_latency.p50 - USUAL.writes.lone_latency.p50;
    assert_eq!(added, Duration::from_millis(2));
}

#[test]
fn fewer_hdds_write_and_rebuild_more_slowly() {
    let few = with("--hdds 3 --data-code 1+2");
    assert!(few.writes.bytes_per_second < USUAL.writes.bytes_per_second);
    assert!(!few.upkeep.is_spread && few.upkeep.rebuild_bytes_per_second < 200e6);
    let many = with("--hdds 24 --memory 64MiB --sample 192MiB").upkeep;
    assert!(many.is_spread && many.rebuild_bytes_per_second > 200e6, "{many:?}");
}

#[test]
fn without_ssds_a_commit_waits_for_a_platter() {
    let writes = with("--ssds 0").writes;
    assert!(writes.lone_latency.p50 > Duration::from_millis(4), "{writes:?}");
    assert_eq!(writes.ssd_amplification, 0.0);
}

#[test]
fn large_records_spare_the_ssds() {
    assert!(with("--record 2MiB --in-flight 4").writes.ssd_amplification < 0.02);
}

#[test]
fn a_node_that_cannot_exist_is_refused_with_the_reason() {
    for (flags, reason) in [
        ("predict --hdds 3 --data-code 4+2", "needs 6 HDDs"),
        ("predict --hdd-bandwidth 200", "with its unit"),
        ("predict --hdd-size 1MB", "too small"),
        ("predict --record 0", "a record must be"),
    ] {
        let refusal = predict(&Scenario::parse_from(flags.split(' '))).unwrap_err().to_string();
        assert!(refusal.contains(reason), "{refusal}");
    }
}

#[test]
fn the_command_labels_its_figures_as_simulated() {
    let program = env!("CARGO_BIN_EXE_stripelog-sim");
    let output = Command::new(program).args(SMALL.split(' ')).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && text.starts_with("Simulated node: 4 SSDs (2+2), 12 HDDs"));
    assert!(text.contains(&format!("{:.0} MB/s", USUAL.writes.bytes_per_second / 1e6)), "{text}");
    assert!(text.contains("CPU time and disk controllers are not modelled"));
}
