use stripelog_engine::{DiskState, Tier};
use stripelog_sim::{Fault, Spell};

use crate::rig::{LARGE, Rig, SECOND, Takes};

#[test]
fn a_disk_that_answers_late_and_then_hangs_is_set_aside_and_service_goes_on() {
    // Each record has a shard on every disk of its tier.
    for (tier, number, record_bytes) in [(Tier::Ssd, 0, 16_000), (Tier::Hdd, 6, LARGE)] {
        let rig = Rig::new();
        let (store, log) = rig.open_log("log");
        let state = || rig.wait(store.status()).unwrap().disks[number].state;
        let timed_append = || {
            let began = rig.now();
            rig.append(&log, 1, record_bytes);
            rig.now() - began
        };
        rig.disks[number].set_timing(Takes(SECOND));
        assert!(timed_append() >= SECOND);

        rig.afflict(tier, 0..1, Spell::lasting(Fault::Hang));
        let timeout = rig.options.io_timeout;
        assert!(timed_append() < timeout + 5 * SECOND);
        assert_eq!(state(), DiskState::Failed);
        assert!(timed_append() < SECOND);
        rig.wait(store.flush()).unwrap();
        assert_eq!(rig.read_all(&log), 3);

        rig.wait(rig.world.sleep(10 * timeout));
        assert!(!rig.disks[number].in_flight().is_empty(), "it still hangs");
        assert_eq!(state(), DiskState::Failed);
        rig.crash();
        assert_eq!(rig.read_all(&rig.open_log("log").1), 3);
    }
}
