use futures_util::future::try_join_all;
use stripelog_engine::{Offset, Tier};

use crate::rig::Rig;

const BULKY: usize = 16 << 10;

fn rig() -> Rig {
    let mut rig = Rig::new();
    (rig.options.chunk_bytes, rig.options.shard_bytes) = (BULKY, BULKY);
    rig
}

/// Appends a hundred entries, `in_flight` at a time, and gives the SSDs' bytes for each of theirs.
fn wear(rig: &Rig, length: usize, in_flight: usize) -> f64 {
    let (store, log) = rig.open_log("backlog");
    let before = rig.status(&store).ssd.written();
    for group in Vec::from_iter(0..100).chunks(in_flight) {
        rig.wait(try_join_all(group.iter().map(|&fill| log.append(vec![fill; length])))).unwrap();
    }
    (rig.status(&store).ssd.written() - before) as f64 / (100 * length) as f64
}

#[test]
fn a_backlog_of_bulky_commits_shares_stripes_and_spares_the_ssds() {
    let rig = rig();
    let (store, log) = rig.open_log("backlog");
    let before = rig.status(&store).ssd.written();
    rig.wait(try_join_all((0..100).map(|fill| log.append(vec![fill; BULKY])))).unwrap();
    assert!(rig.status(&store).ssd.written() - before < 25 * BULKY as u64);
    rig.assert_reached("engine.bypass_shared");
    let batch = rig.wait(log.read_once(Offset(0)..Offset(100), 8 * BULKY)).unwrap();
    assert_eq!(batch.len(), 8, "a reader at the tail gets them in runs");
    rig.crash();
    rig.lose(Tier::Ssd, 0..2);
    rig.lose(Tier::Hdd, 2..4);

    let (_store, log) = rig.open_log("backlog");
    let mut reader = log.read(..);
    for fill in 0..100 {
        assert_eq!(rig.wait(reader.next()).unwrap().unwrap().data, vec![fill; BULKY]);
    }
    assert_eq!(rig.wait(reader.next()).unwrap(), None);
}

#[test]
fn short_entries_and_a_few_bulky_ones_keep_the_latency_of_the_ssds() {
    for (length, in_flight) in [(BULKY - 1, 100), (BULKY, 10)] {
        assert!(wear(&rig(), length, in_flight) >= 1.5, "{length} x {in_flight}");
    }
}
