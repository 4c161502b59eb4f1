use stripelog_engine::{DiskState, Log, Store, Tier};

use crate::{
    records::SMALL,
    rig::{LARGE, MINUTE, Rig, Shape},
};

/// 4+2 on nine HDDs, of which the first `lost` were gone when it was opened.
fn degraded(lost: usize) -> (Rig, Store, Log) {
    let mut rig = Shape { hdds: 9, data_code: Some("4+2"), ..Shape::default() }.build();
    rig.options.flush_age = MINUTE / 60_000;
    let (store, log) = rig.open_log("log");
    rig.append(&log, 100, LARGE);
    rig.append(&log, 500, SMALL);
    rig.wait(store.close()).unwrap();
    rig.lose(Tier::Hdd, 0..lost);
    let (store, log) = rig.open_log("log");
    (rig, store, log)
}

#[test]
fn a_rebuild_starts_by_itself_after_the_grace_period_and_restores_all_protection() {
    let (rig, store, _) = degraded(2);
    let before = rig.status(&store);
    rig.sleep(10 * MINUTE);
    let waiting = rig.status(&store);
    assert_eq!((rig.count("engine.zone_rebuilt"), waiting.hdd_losses), (0, 0));
    assert!(waiting.rebuild.unwrap().starts_in.is_some_and(|wait| wait <= 5 * MINUTE));

    // The grace period goes on across openings.
    rig.wait(store.close()).unwrap();
    let store = rig.open_store();
    rig.sleep(6 * MINUTE);
    let after = rig.status(&store);
    assert_eq!((after.rebuild, after.hdd_losses), (None, 2));
    let held =
        before.disks.iter().filter(|it| it.state == DiskState::Missing).map(|it| it.used_bytes);
    assert!(after.hdd.upkeep <= held.sum::<u64>() * 11 / 10, "only zones in use are copied");

    rig.crash();
    rig.lose(Tier::Hdd, 2..4);
    let (_store, log) = rig.open_log("log");
    rig.append(&log, 1, SMALL);
    assert_eq!(rig.read_all(&log), 601);
}

#[test]
fn a_disk_that_returns_within_the_grace_period_is_used_again_and_nothing_is_rebuilt() {
    let (rig, store, _) = degraded(1);
    rig.sleep(MINUTE);
    rig.heal();
    rig.sleep(30 * MINUTE);
    assert!(rig.status(&store).disks.iter().all(|disk| disk.state == DiskState::Ok));
    assert_eq!((rig.count("engine.disk_found"), rig.count("engine.zone_rebuilt")), (1, 0));
}

#[test]
fn the_worst_protected_bands_come_first_and_a_crash_loses_little_progress() {
    let (rig, store, _) = degraded(2);
    let (all, rebuilding) = (rig.status(&store).rebuild.unwrap().left_bytes, store.clone());
    rig.world.spawn(async move { drop(rebuilding.rebuild().await) });
    while rig.status(&store).hdd_losses == 0 {}
    let left = rig.status(&store).rebuild.unwrap().left_bytes;
    assert!(left > all / 8, "those that lack one disk are still to come");
    rig.wait(store.flush()).unwrap();
    rig.crash();

    let (store, log) = rig.open_log("log");
    assert!(rig.status(&store).rebuild.is_none_or(|rebuild| rebuild.left_bytes <= left));
    rig.wait(store.rebuild()).unwrap();
    assert_eq!((rig.status(&store).hdd_losses, rig.read_all(&log)), (2, 600));
}
