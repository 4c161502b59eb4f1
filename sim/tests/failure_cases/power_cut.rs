use stripelog_engine::{Layout, Options, Tier};
use stripelog_sim::{Machine, Region, World};

use crate::{records::SMALL, rig::Rig};

#[test]
fn a_record_survives_a_power_cut_right_after_its_acknowledgement() {
    for lost in [0, 2] {
        let disks = [[(Tier::Ssd, 4 << 20); 6], [(Tier::Hdd, 64 << 20); 6]].concat();
        let machine = Machine::new(World::new(0), &disks, Layout::for_disks(&disks)).unwrap();
        let rig = Rig { machine, options: Options::default() };
        let (_store, log) = rig.open_log("log");
        let began = rig.now();
        rig.append(&log, 1, SMALL);
        rig.crash();
        assert!(rig.written(Region::Bands, began).is_empty(), "only the WAL has the record");

        let holders = rig.written(Region::Ring, began);
        for &(ssd, _) in holders.iter().take(lost) {
            rig.lose(Tier::Ssd, ssd..ssd + 1);
        }
        rig.lose(Tier::Hdd, 0..lost);
        assert_eq!(rig.read_all(&rig.open_log("log").1), 1);
    }
}
