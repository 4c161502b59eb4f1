use stripelog_engine::Error;
use stripelog_sim::Region;

use crate::{
    records::SMALL,
    rig::{LARGE, Rig},
};

#[test]
fn a_bypass_write_into_freed_space_survives_a_crash_and_replay() {
    let mut rig = Rig::new();
    let (store, old) = rig.open_log("old");
    let began = rig.now();
    rig.append(&old, 16, LARGE);
    let old_blocks = rig.written(Region::Bands, began);
    rig.wait(old.delete()).unwrap();
    rig.wait(store.flush()).unwrap();
    rig.assert_reached("engine.band_freed");

    // Replay must flush these before it comes to the bypass records, and so looks for free zones.
    let new = rig.wait(store.log("new")).unwrap();
    let began = rig.now();
    rig.append(&new, 150, SMALL);
    rig.append(&new, 150, SMALL);
    rig.append(&new, 16, LARGE);
    assert!(!rig.written(Region::Bands, began).is_disjoint(&old_blocks), "no space was reused");
    rig.crash();

    rig.options.memory_bytes = 256 << 10;
    let (store, new) = rig.open_log("new");
    assert_eq!(rig.count("engine.replayed_bypass"), 16);
    rig.assert_reached("engine.flushed_during_replay");
    rig.append(&new, 16, LARGE);
    assert_eq!(rig.read_all(&new), 332);
    assert!(matches!(rig.wait(store.open_log("old")), Err(Error::NoSuchLog(_))));
}
