use stripelog_engine::{Layout, Offset, Options, Tier};
use stripelog_sim::{Machine, World};

use crate::{
    cleaning::hdd_reads,
    rig::{MINUTE, Rig},
};

#[test]
fn a_cold_read_of_a_sealed_segment_costs_one_hdd_read_and_one_for_its_index() {
    const RECORDS: u64 = 6000;
    let disks = [[(Tier::Ssd, 64 << 20); 6], [(Tier::Hdd, 16 << 30); 6]].concat();
    let machine = Machine::new(World::new(0), &disks, Layout::for_disks(&disks)).unwrap();
    let mut rig = Rig { machine, options: Options::default() };
    let (store, log) = rig.open_log("log");
    rig.append(&log, RECORDS, 4096);
    rig.wait(store.flush()).unwrap();
    rig.wait(log.seal()).unwrap();
    rig.sleep(2 * MINUTE);
    rig.assert_reached("engine.index_flattened");

    // The cache is then too small for a chunk, and large enough for the index.
    rig.options.memory_bytes = 1 << 20;
    rig.crash();
    rig.disks.iter().for_each(|disk| disk.set_timing(crate::rig::Takes(MINUTE / 60_000)));
    let (store, log) = rig.open_log("log");
    let cost = |offset| {
        let before = hdd_reads(&rig, &store);
        let entry = rig.wait(log.read(Offset(offset)..=Offset(offset)).next()).unwrap();
        assert_eq!(entry.unwrap().offset, Offset(offset));
        hdd_reads(&rig, &store) - before
    };
    assert_eq!(cost(10), 2);
    let costs: Vec<u64> = (0..RECORDS).map(cost).collect();
    // One record in 255 lies across the edge of a shard, and one more may share its chunk.
    let dearer = costs.iter().filter(|&&reads| reads > 1).count();
    assert!(dearer <= 2 * 24 && costs.iter().all(|&reads| reads <= 2), "{dearer} took two");
}
