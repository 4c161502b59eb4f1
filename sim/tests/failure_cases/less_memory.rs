use std::time::Duration;

use futures_util::FutureExt;
use stripelog_engine::Tier;
use stripelog_sim::{Fault, Spell};

use crate::{records::SMALL, rig::Shape};

#[test]
fn a_store_that_crashed_with_a_full_wal_opens_with_less_memory() {
    const LESS_MEMORY_BYTES: usize = 256 << 10;
    let mut rig = Shape { ring_bytes: 1 << 20, zones: 128, ..Shape::default() }.build();
    rig.options.memory_bytes = 16 << 20;
    let (_store, log) = rig.open_log("log");
    rig.afflict(Tier::Hdd, 0..6, Spell::lasting(Fault::Hang));
    let appends = rig.submit(&log, 5000, SMALL);
    rig.wait(rig.world.sleep(Duration::from_secs(5)));
    rig.assert_reached("wal.ring_full");
    let acknowledged = appends.into_iter().map_while(|append| append.now_or_never()?.ok()).count();
    assert!(acknowledged * SMALL > 10 * LESS_MEMORY_BYTES);
    rig.crash();
    rig.heal();

    rig.options.memory_bytes = LESS_MEMORY_BYTES;
    let (_store, log) = rig.open_log("log");
    assert!(rig.count("engine.flushed_during_replay") >= 5);
    assert_eq!(rig.read_all(&log), acknowledged as u64);
    rig.append(&log, 1, SMALL);
}
