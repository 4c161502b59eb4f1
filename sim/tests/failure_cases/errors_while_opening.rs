use stripelog_engine::Tier;
use stripelog_sim::{Fault, Spell};

use crate::{
    records::SMALL,
    rig::{LARGE, Rig},
};

const RECORDS: u64 = 2 * (20 + 2);

/// A crashed store with records in its checkpoint, its WAL, and bands that only the WAL names.
fn crashed_store() -> Rig {
    let rig = Rig::new();
    let (store, log) = rig.open_log("log");
    for is_flushed in [true, false] {
        rig.append(&log, 20, SMALL);
        rig.append(&log, 2, LARGE);
        if is_flushed {
            rig.wait(store.flush()).unwrap();
        }
    }
    rig.crash();
    rig
}

fn assert_whole_once_healed(rig: &Rig) {
    rig.crash();
    rig.heal();
    let (_store, log) = rig.open_log("log");
    // Whatever was wrongly freed would be overwritten now.
    rig.append(&log, 8, LARGE);
    assert_eq!(rig.read_all(&log), RECORDS + 8);
}

#[test]
fn eio_while_opening_frees_and_rewrites_nothing() {
    for (tier, failing) in [(Tier::Ssd, 3), (Tier::Ssd, 6), (Tier::Hdd, 3), (Tier::Hdd, 6)] {
        let rig = crashed_store();
        rig.afflict(tier, 0..failing, Spell::lasting(Fault::ReadError));
        rig.assert_untouched_by(|| {
            let status = rig.open(rig.options.clone()).and_then(|store| rig.wait(store.status()));
            assert!(!status.is_ok_and(|status| status.is_writable));
        });
        rig.assert_reached("fault.read_error");
        assert_whole_once_healed(&rig);
    }
}

#[test]
fn eio_that_begins_at_any_point_of_opening_loses_nothing() {
    for boundaries in 0.. {
        let rig = crashed_store();
        let (strikes_at, mut has_struck) = (rig.world.io_boundaries() + boundaries, false);
        rig.run_until(rig.start(rig.options.clone()), || {
            if !has_struck && rig.world.io_boundaries() >= strikes_at {
                has_struck = true;
                rig.disks.iter().for_each(|disk| disk.afflict(Spell::lasting(Fault::ReadError)));
            }
            false
        });
        let was_past_last_read = rig.count("fault.read_error") == 0;
        assert_whole_once_healed(&rig);
        if was_past_last_read {
            assert!(boundaries > 50, "opening reads labels, roots, the checkpoint and the WAL");
            break;
        }
    }
}
