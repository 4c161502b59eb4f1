use std::time::Duration;

use futures_util::future::join_all;
use itertools::Itertools;
use stripelog_engine::{Error, Tier};
use stripelog_sim::{Fault, Spell};

use crate::{
    records::SMALL,
    rig::{Rig, Shape},
};

const RECORDS: u64 = 400;

/// Sends far more than buffer and WAL hold while all HDDs hang, and checks that the store
/// works again and kept all that it acknowledged.
///
/// Gives whether WAL and buffer filled, and the errors.
fn stall_for(rig: &mut Rig, stall: Duration) -> ([bool; 2], Vec<Error>) {
    rig.options.memory_bytes = 1 << 20;
    let (store, log) = rig.open_log("log");
    let recovers_at = rig.now() + stall;
    rig.afflict(Tier::Hdd, 0..6, Spell::until(Fault::Hang, recovers_at));
    let appends = rig.submit(&log, RECORDS, 4000);
    rig.wait(rig.world.sleep(Duration::from_secs(5)));
    let fullness = ["wal.ring_full", "engine.waited_for_memory"].map(|name| rig.count(name) > 0);
    assert!(rig.wait(store.status()).unwrap().buffer_bytes < 1 << 20);

    let outcomes = rig.wait(join_all(appends));
    let acknowledged = outcomes.iter().take_while(|outcome| outcome.is_ok()).count();
    let errors: Vec<Error> = outcomes.into_iter().filter_map(Result::err).collect();
    assert_eq!((acknowledged + errors.len()) as u64, RECORDS, "a success followed a failure");
    rig.wait(rig.world.sleep(recovers_at.saturating_sub(rig.now()) + Duration::from_secs(20)));
    rig.append(&log, 1, SMALL);
    let end = rig.read_all(&log);
    assert!(end > acknowledged as u64);
    rig.crash();
    assert_eq!(rig.read_all(&rig.open_log("log").1), end);
    (fullness, errors)
}

/// With short rings the WAL fills, with long ones the buffer, and with some in between both.
fn for_each_ring(stall: Duration, check: impl Fn(&Rig, &[Error])) {
    let seen = (20..32).map(|ring_blocks| {
        let mut rig = Shape { ring_bytes: ring_blocks << 12, ..Shape::default() }.build();
        let (fullness, errors) = stall_for(&mut rig, stall);
        check(&rig, &errors);
        fullness
    });
    assert_eq!(seen.dedup().collect_vec(), [[true, false], [true, true], [false, true]]);
}

#[test]
fn hdds_that_stall_for_less_than_the_timeout_only_delay_writes() {
    for_each_ring(Duration::from_secs(10), |rig, errors| {
        assert!(errors.is_empty(), "{errors:?}");
        assert_eq!(rig.count("engine.new_epoch_while_open"), 0);
    });
}

#[test]
fn hdds_that_stall_past_the_timeout_fail_writes_until_they_recover() {
    for_each_ring(Duration::from_secs(100), |rig, errors| {
        let says_why =
            |error: &Error| matches!(error, Error::Unwritable(_) | Error::OutcomeUnknown(_));
        assert!(!errors.is_empty() && errors.iter().all(says_why), "{errors:?}");
        rig.assert_reached("engine.writes_stalled");
        rig.assert_reached("engine.writes_resumed");
    });
}
