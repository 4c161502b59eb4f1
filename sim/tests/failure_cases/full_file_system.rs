use stripelog_engine::{DiskState, Tier};
use stripelog_sim::{Fault, Spell};

use crate::{
    records::SMALL,
    rig::{LARGE, MINUTE, Rig},
};

#[test]
fn a_full_file_system_is_a_full_store_and_no_failed_disk() {
    for has_unflushed in [false, true] {
        let rig = Rig::new();
        let (store, log) = rig.open_log("log");
        rig.append(&log, 10, SMALL);
        if !has_unflushed {
            rig.wait(store.flush()).unwrap();
        }
        rig.afflict(Tier::Hdd, 0..6, Spell::lasting(Fault::FullFileSystem));
        let refusal = rig.try_append(&log, 1, LARGE).unwrap_err();
        assert!(refusal.to_string().contains("full"), "{refusal}");
        assert_eq!(rig.wait(store.flush()).is_err(), has_unflushed);
        assert!(rig.status(&store).disks.iter().all(|disk| disk.state == DiskState::Ok));
        assert_eq!(rig.read_all(&log), 10);

        rig.heal();
        rig.sleep(MINUTE);
        rig.append(&log, 1, LARGE);
        assert_eq!(rig.read_all(&log), 11);
    }
}
