use itertools::Itertools;
use stripelog_engine::{Error, Health, Offset};
use stripelog_sim::Region;

use crate::{records::SMALL, rig::Rig};

/// A crashed store with 5 records in "a" and 4 in "b". The frame of the fourth in "a" has a block
/// on each SSD, and is damaged on these.
fn with_damage_on(ssds: &[usize]) -> Rig {
    let rig = Rig::new();
    let (store, a) = rig.open_log("a");
    let b = rig.wait(store.log("b")).unwrap();
    rig.append(&a, 3, SMALL);
    rig.append(&b, 2, SMALL);
    let began = rig.now();
    rig.append(&a, 1, 16_000);
    let frame = rig.written(Region::Ring, began);
    assert_eq!(frame.len(), 6);
    rig.append(&a, 1, SMALL);
    rig.append(&b, 2, SMALL);
    rig.crash();
    for (disk, block) in frame.into_iter().filter(|(disk, _)| ssds.contains(disk)) {
        rig.disks[disk].rot(block);
    }
    rig
}

#[test]
fn an_early_frame_damaged_within_parity_is_repaired() {
    let mut rebuilt = 0;
    for ssds in (0..6).combinations(2) {
        let rig = with_damage_on(&ssds);
        let (store, a) = rig.open_log("a");
        assert_eq!(rig.read_all(&a), 5);
        assert_eq!(rig.read_all(&rig.wait(store.log("b")).unwrap()), 4);
        rig.append(&a, 1, SMALL);
        rebuilt += rig.count("wal.frame_rebuilt").min(1);
    }
    assert_eq!(rebuilt, 14, "all pairs but that of the parity shards hold data");
}

#[test]
fn an_early_frame_damaged_past_parity_is_reported_and_never_taken_for_the_end() {
    for ssds in (0..6).combinations(3) {
        let rig = with_damage_on(&ssds);
        rig.assert_untouched_by(|| {
            let store = rig.open_store();
            assert_eq!(rig.wait(store.status()).unwrap().health, Health::Damaged);
            for (name, known) in [("a", 3), ("b", 2)] {
                let log = rig.wait(store.open_log(name)).unwrap();
                let (read, Some(Error::TailLost { log: named, end, .. })) = rig.read(&log) else {
                    panic!("the loss in {name} was not reported");
                };
                assert_eq!((read, named.as_str(), end), (known, name, Offset(known)));
                assert!(matches!(rig.try_append(&log, 1, SMALL), Err(Error::Unwritable(_))));
            }
        });
        rig.assert_reached("wal.frame_lost");
    }
}
