use std::time::Duration;

use stripelog_engine::{Error, Offset, Tier};
use stripelog_sim::Region;

use crate::{
    records::SMALL,
    rig::{Rig, Shape, Takes},
};

#[test]
fn after_a_clean_close_the_hdds_alone_are_the_whole_store() {
    let rig = Rig::new();
    let (store, log) = rig.open_log("log");
    rig.append(&log, 10, SMALL);
    rig.wait(store.put_key("key", "value")).unwrap();
    rig.wait(store.close()).unwrap();
    rig.crash();
    rig.lose(Tier::Ssd, 0..6);

    let (store, log) = rig.open_log("log");
    rig.assert_reached("engine.wal_on_hdds");
    assert_eq!(rig.wait(store.key("key")).unwrap(), Some("value".into()));
    rig.append(&log, 1, SMALL);
    assert_eq!(rig.read_all(&log), 11);
}

#[test]
fn after_a_crash_the_hdds_alone_hold_all_up_to_the_last_checkpoint() {
    let rig = Rig::new();
    let (store, log) = rig.open_log("log");
    rig.append(&log, 10, SMALL);
    rig.wait(store.flush()).unwrap();
    rig.append(&log, 5, SMALL);
    rig.lose(Tier::Ssd, 0..6);

    rig.assert_untouched_by(|| {
        let outcome = rig.read(&rig.open_log("log").1);
        assert!(matches!(outcome, (10, Some(Error::TailLost { end: Offset(10), .. }))));
    });
    rig.assert_reached("wal.rings_lost");
    rig.heal();
    assert_eq!(rig.read_all(&rig.open_log("log").1), 15);
}

#[test]
fn losing_one_of_two_ssds_moves_the_wal_to_the_hdds() {
    let rig = Shape { ssds: 2, ..Shape::default() }.build();
    let (_store, log) = rig.open_log("log");
    rig.append(&log, 10, SMALL);
    assert_eq!(rig.count("engine.wal_on_hdds"), 0);
    rig.lose(Tier::Ssd, 0..1);
    rig.append(&log, 1, SMALL);
    rig.assert_reached("engine.wal_on_hdds");

    let began = rig.now();
    rig.append(&log, 1, SMALL);
    rig.crash();
    let holders: Vec<usize> = rig.written(Region::Ring, began).iter().map(|it| it.0).collect();
    assert_eq!(holders.len(), 3, "the frame has the HDDs' two parity shards");
    assert!(holders.iter().all(|&disk| rig.disks[disk].tier() == Tier::Hdd));
    rig.lose(Tier::Ssd, 1..2);
    holders[..2].iter().for_each(|&disk| rig.lose(Tier::Hdd, disk - 2..disk - 1));
    assert_eq!(rig.read_all(&rig.open_log("log").1), 12);
}

#[test]
fn a_checkpoint_knows_nothing_of_the_commits_that_ran_beside_it() {
    let mut rig = Rig::new();
    (rig.options.chunk_bytes, rig.options.index_fanout) = (1, 2);
    let (store, log) = rig.open_log("log");
    rig.append(&log, 1, SMALL);
    rig.wait(log.seal()).unwrap();
    rig.append(&log, 1, SMALL);
    rig.tier(Tier::Hdd).iter().for_each(|hdd| hdd.set_timing(Takes(Duration::from_secs(1))));
    rig.world.spawn(async move { store.flush().await.unwrap() });
    rig.until(|| !rig.tier(Tier::Hdd)[0].in_flight().is_empty());
    // It takes the seal out of the catalog before the index is folded.
    rig.wait(log.trim(Offset(2))).unwrap();
    rig.wait(rig.world.sleep(Duration::from_secs(20)));
    rig.crash();
    rig.lose(Tier::Ssd, 0..6);

    let segments = rig.wait(rig.open_log("log").1.segments()).unwrap();
    let summaries: Vec<_> = segments.iter().map(|it| (it.offsets.end.0, it.bytes)).collect();
    assert_eq!(summaries, [(1, SMALL as u64), (2, SMALL as u64)]);
}
