use std::time::Duration;

use stripelog_engine::{Log, NewEntry, Offset, Retention, TimeRange, Timestamp};

use crate::{
    records::SMALL,
    rig::{HOUR, LARGE, MINUTE, Rig},
};

const CENTURY_MICROS: i64 = 100 * 365 * 86_400 * 1_000_000;

fn for_age(age: Duration) -> Retention {
    Retention { age: Some(age), bytes: None }
}

fn start(rig: &Rig, log: &Log) -> u64 {
    rig.wait(log.info()).unwrap().start.0
}

#[test]
fn entries_expire_by_age_oldest_first_and_their_space_returns() {
    let rig = Rig::new();
    let (store, log) = rig.open_log("log");
    rig.wait(log.retain(for_age(HOUR))).unwrap();
    for _ in 0..2 {
        rig.append(&log, 20, LARGE);
        rig.sleep(25 * MINUTE);
    }
    assert_eq!(start(&rig, &log), 0);
    rig.sleep(15 * MINUTE);
    assert_eq!((start(&rig, &log), rig.read_all(&log)), (20, 40));
    rig.sleep(25 * MINUTE);
    let status = rig.status(&store);
    assert_eq!((start(&rig, &log), status.used_bytes), (40, status.checkpoint_bytes));
}

#[test]
fn a_size_limit_keeps_the_newest_bytes() {
    let mut rig = Rig::new();
    (rig.options.chunk_bytes, rig.options.index_fanout) = (SMALL, 4);
    let (store, log) = rig.open_log("log");
    rig.wait(log.retain(Retention { age: None, bytes: Some(30 * SMALL as u64 - 1) })).unwrap();
    for round in 1..=3 {
        rig.append(&log, 100, SMALL);
        rig.sleep(2 * MINUTE);
        assert_eq!((start(&rig, &log), rig.read_all(&log)), (100 * round - 30, 100 * round));
    }
    rig.append(&log, 1, SMALL);
    rig.wait(store.expire()).unwrap();
    assert_eq!(start(&rig, &log), 271);
}

#[test]
fn a_record_dated_2100_still_expires() {
    let rig = Rig::new();
    let (_store, log) = rig.open_log("log");
    rig.wait(log.retain(for_age(HOUR))).unwrap();
    rig.wait(log.append(
        NewEntry::new("by its writer").times(TimeRange::at(Timestamp(4_102_444_800_000_000))),
    ))
    .unwrap();
    rig.world.shift_wall_clock(CENTURY_MICROS);
    rig.wait(log.append("by the store's clock")).unwrap();
    rig.world.shift_wall_clock(-CENTURY_MICROS);
    rig.sleep(HOUR + 5 * MINUTE);
    assert_eq!(start(&rig, &log), 2);
}

#[test]
fn a_clock_that_leaps_forward_expires_nothing() {
    let rig = Rig::new();
    let (_store, mut log) = rig.open_log("log");
    rig.wait(log.retain(for_age(HOUR))).unwrap();
    rig.append(&log, 10, SMALL);
    let restarts: [&dyn Fn(); 2] = [&|| rig.crash(), &|| rig.crash_process()];
    for restart in restarts {
        rig.world.shift_wall_clock(CENTURY_MICROS);
        rig.sleep(MINUTE);
        restart();
        rig.world.shift_wall_clock(CENTURY_MICROS);
        log = rig.open_log("log").1;
        rig.sleep(10 * MINUTE);
        assert_eq!(start(&rig, &log), 0);
    }
    rig.sleep(HOUR);
    assert_eq!(start(&rig, &log), 10);
}

#[test]
fn time_with_the_store_closed_counts() {
    let rig = Rig::new();
    let (store, log) = rig.open_log("log");
    rig.wait(log.retain(for_age(HOUR))).unwrap();
    rig.append(&log, 10, SMALL);
    rig.wait(store.close()).unwrap();
    rig.sleep(HOUR + MINUTE);
    let (store, log) = rig.open_log("log");
    rig.wait(store.expire()).unwrap();
    assert_eq!(start(&rig, &log), 10);
}

#[test]
fn a_full_store_with_mixed_retention_takes_writes_again_by_itself() {
    let rig = Rig::new();
    let (store, kept) = rig.open_log("kept");
    let brief = rig.wait(store.log("brief")).unwrap();
    rig.fill(&[&kept, &brief]);
    rig.wait(brief.retain(for_age(HOUR))).unwrap();
    rig.fill(&[&kept]);
    let end = rig.read_all(&kept);
    rig.sleep(HOUR + 5 * MINUTE);
    rig.append(&kept, 8, LARGE);
    assert_eq!((rig.read_all(&kept), rig.wait(kept.info()).unwrap().start), (end + 8, Offset(0)));
}
