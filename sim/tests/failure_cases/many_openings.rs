use stripelog_engine::{Layout, Options, Tier};
use stripelog_sim::{Machine, Region, World};

use crate::rig::Rig;

#[test]
fn what_an_opening_writes_does_not_grow_with_the_number_of_openings() {
    // Zones so long that every opening writes to the same bands.
    let disks = [(Tier::Hdd, 1 << 40); 2];
    let machine = Machine::new(World::new(0), &disks, Layout::for_disks(&disks)).unwrap();
    let rig = Rig { machine, options: Options::default() };
    let mut last_opening = rig.now();
    for _ in 0..1000 {
        last_opening = rig.now();
        let (store, log) = rig.open_log("log");
        rig.append(&log, 1, 10);
        rig.wait(store.close()).unwrap();
    }
    let written = |region| rig.written_on(&rig.disks[0], region, last_opening).len();
    assert_eq!(written(Region::Roots), 2, "each slot takes one block");
    assert!(written(Region::Bands) <= 3, "a chunk, a link and perhaps a page");
    assert_eq!(rig.read_all(&rig.open_log("log").1), 1000);
}
