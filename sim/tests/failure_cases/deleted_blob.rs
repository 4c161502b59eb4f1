use stripelog_engine::Error;
use stripelog_sim::Region;

use crate::{
    records::record,
    rig::{LARGE, Rig},
};

/// It fills bands of its own, and shares one with each neighbour.
const BLOB_BYTES: usize = 10 * LARGE;

#[test]
fn a_deleted_blob_stays_readable_through_its_handle_while_its_neighbours_space_is_reused() {
    let rig = Rig::new();
    let (store, log) = rig.open_log("log");
    let names = ["before", "held", "after"];
    let [before, held, after] = names.map(|name| {
        let began = rig.now();
        rig.wait(store.put_blob(name, record(name, 0, BLOB_BYTES))).unwrap();
        rig.written(Region::Bands, began)
    });
    let blob = rig.wait(store.blob("held")).unwrap();
    names.iter().for_each(|name| rig.wait(store.delete_blob(name)).unwrap());
    rig.wait(store.flush()).unwrap();
    assert!(matches!(rig.wait(store.blob("held")), Err(Error::NoSuchBlob(_))));

    let began = rig.now();
    rig.fill(&[&log]);
    let reused = rig.written(Region::Bands, began);
    assert!(!reused.is_disjoint(&before) && !reused.is_disjoint(&after));
    assert!(reused.is_disjoint(&held));
    assert!(rig.wait(blob.read(..)).unwrap() == record("held", 0, BLOB_BYTES));

    let used_bytes = || rig.wait(store.status()).unwrap().used_bytes;
    let used_while_held = used_bytes();
    drop(blob);
    rig.wait(store.flush()).unwrap();
    rig.assert_reached("engine.reclaim_deferred_by_handle");
    assert!(used_bytes() + BLOB_BYTES as u64 <= used_while_held);
}
