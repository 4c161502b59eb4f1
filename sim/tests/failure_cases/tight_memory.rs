use stripelog_engine::Log;

use crate::rig::Shape;

#[test]
fn indexes_that_outgrow_a_smaller_budget_are_folded_and_appends_go_on() {
    let mut rig = Shape { zones: 1024, ..Shape::default() }.build();
    rig.options.chunk_bytes = 1;
    let store = rig.open_store();
    let logs: Vec<Log> =
        (0..200).map(|n| rig.wait(store.log(&format!("log{n}"))).unwrap()).collect();
    logs.iter().for_each(|log| rig.append(log, 31, 10));
    rig.wait(store.flush()).unwrap();
    let resident_bytes = rig.wait(store.status()).unwrap().metadata_bytes;
    rig.wait(store.close()).unwrap();

    rig.options.memory_bytes = 1 << 20;
    assert!(resident_bytes > 384 << 10, "they would take far more than their quarter");
    let (store, log) = rig.open_log("log0");
    rig.append(&log, 1, 10);
    assert!(rig.wait(store.status()).unwrap().metadata_bytes < 256 << 10);
    assert_eq!(rig.read_all(&log), 32);
}
