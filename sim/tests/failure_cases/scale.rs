use futures_util::future::try_join_all;
use stripelog_engine::{Log, Store};

use crate::rig::{Rig, Shape};

fn make_logs(rig: &Rig, store: &Store, count: usize) -> Vec<Log> {
    rig.wait(try_join_all((0..count).map(async |nth| store.log(&format!("log-{nth}")).await)))
        .unwrap()
}

#[test]
fn the_segments_of_500_tb_take_under_two_gib_of_memory() {
    const LOGS: usize = 10;
    const SEGMENTS: usize = 1000;
    let mut rig = Shape { zones: 4096, ..Shape::default() }.build();
    rig.options.chunk_bytes = 1;
    let store = rig.open_store();
    let logs = make_logs(&rig, &store, LOGS);
    let segments = logs.iter().flat_map(|log| (0..SEGMENTS).map(move |_| log));
    let commits =
        segments.map(|log| store.commit().append(log, "a").append(log, "b").seal(log).submit());
    rig.block_on(try_join_all(commits)).unwrap();
    rig.wait(store.flush()).unwrap();
    // The numbers in a piece of a large, old store take up to this much more than they do here.
    let each = rig.status(&store).metadata_bytes / (LOGS * SEGMENTS) as u64 + 32;
    let bands = 500_000_000_000_000 / (4 * (256 << 20)) * 256;
    assert!(500_000_000_000_000 / (32 << 20) * each + bands < 2 << 30, "{each} bytes a segment");
}

#[test]
fn a_checkpoint_costs_what_changed_however_many_logs_are_idle() {
    let cost_with = |idle: usize| {
        let rig = Shape { zones: 1024, ..Shape::default() }.build();
        let store = rig.open_store();
        let logs = make_logs(&rig, &store, idle);
        rig.block_on(try_join_all(logs.iter().map(|log| log.append("once")))).unwrap();
        rig.wait(store.flush()).unwrap();
        assert!(rig.status(&store).metadata_bytes < 1024 * idle as u64);
        let cost = |_| {
            let before = rig.status(&store).hdd.written();
            rig.wait(async { logs[0].append("again").await.and(store.flush().await) }).unwrap();
            rig.status(&store).hdd.written() - before
        };
        let mut costs: Vec<u64> = (0..9).map(cost).collect();
        costs.sort_unstable();
        costs[4]
    };
    assert_eq!(cost_with(1000), cost_with(10_000));
}
