use futures_util::future::try_join_all;
use stripelog_engine::{Log, Offset, Store};

use crate::{
    records::SMALL,
    rig::{Rig, Shape},
};

/// Logs with a chunk for each record, and pages of two.
fn with_deep_indexes(logs: usize, records: u64) -> (Rig, Store, Vec<Log>) {
    let mut rig = Shape { zones: 1024, ..Shape::default() }.build();
    (rig.options.chunk_bytes, rig.options.index_fanout) = (1, 2);
    let store = rig.open_store();
    let logs: Vec<Log> =
        (0..logs).map(|n| rig.wait(store.log(&format!("log{n}"))).unwrap()).collect();
    logs.iter().for_each(|log| rig.append(log, records, SMALL));
    rig.wait(store.flush()).unwrap();
    // So that the pages just written do not add to the next checkpoint's allowance.
    rig.wait(store.put_key("key", "value")).unwrap();
    rig.wait(store.flush()).unwrap();
    (rig, store, logs)
}

#[test]
fn closing_leaves_a_long_reclaim_to_the_next_opening() {
    let (rig, store, logs) = with_deep_indexes(1, 2048);
    rig.wait(logs[0].delete()).unwrap();
    rig.wait(store.close()).unwrap();
    rig.assert_reached("engine.reclaim_paused");
    assert!(rig.count("engine.index_page_read") < 100, "of 2,047");

    let store = rig.open_store();
    rig.wait(store.flush()).unwrap();
    let status = rig.wait(store.status()).unwrap();
    assert_eq!(status.used_bytes, status.checkpoint_bytes);
}

#[test]
fn small_trims_of_many_logs_are_spread_over_checkpoints() {
    let (rig, store, logs) = with_deep_indexes(100, 32);
    rig.wait(try_join_all(logs.iter().map(|log| log.trim(Offset(1))))).unwrap();
    rig.wait(store.close()).unwrap();
    assert!(rig.count("engine.index_page_read") < 100, "of 500");

    let store = rig.open_store();
    rig.wait(store.flush()).unwrap();
    let bytes: Vec<u64> = rig.wait(store.logs()).unwrap().iter().map(|log| log.bytes).collect();
    assert_eq!(bytes, [31 * SMALL as u64; 100]);
}
