use std::time::Duration;

use stripelog_engine::{DiskState, Tier};
use stripelog_sim::Jitter;

use crate::rig::{HOUR, LARGE, MINUTE, Rig, SECOND, Takes};

#[test]
fn a_disk_that_keeps_answering_a_second_late_is_avoided_until_it_is_prompt_again() {
    for (tier, number, record_bytes) in [(Tier::Ssd, 0, 16_000), (Tier::Hdd, 6, LARGE)] {
        let rig = Rig::new();
        let (store, log) = rig.open_log("log");
        let state = || rig.status(&store).disks[number].state;
        rig.disks[number].set_timing(Takes(SECOND));
        (0..12).for_each(|_| rig.append(&log, 1, record_bytes));
        rig.sleep(5 * MINUTE);
        assert_eq!(state(), DiskState::Slow);

        let began = rig.now();
        rig.append(&log, 1, record_bytes);
        rig.wait(store.flush()).unwrap();
        assert_eq!(rig.read_all(&log), 13);
        assert!(rig.now() - began < SECOND);

        rig.disks[number].set_timing(Jitter(tier));
        rig.sleep(HOUR);
        assert_eq!(state(), DiskState::Ok);
    }
}

#[test]
fn disks_that_are_all_slow_are_all_kept() {
    let rig = Rig::new();
    let (store, log) = rig.open_log("log");
    rig.tier(Tier::Hdd).iter().for_each(|hdd| hdd.set_timing(Takes(SECOND)));
    (0..12).for_each(|_| rig.append(&log, 1, LARGE));
    assert!(rig.status(&store).disks.iter().all(|disk| disk.state == DiskState::Ok));
}

#[test]
fn slow_disks_are_used_when_the_quorum_needs_them() {
    let rig = Rig::new();
    let (store, log) = rig.open_log("log");
    rig.disks[6].set_timing(Takes(Duration::from_millis(900)));
    (0..12).for_each(|_| rig.append(&log, 1, LARGE));
    assert_eq!(rig.status(&store).disks[6].state, DiskState::Slow);
    rig.lose(Tier::Hdd, 1..3);
    rig.append(&log, 1, LARGE);
    assert_eq!(rig.read_all(&log), 13);
}
