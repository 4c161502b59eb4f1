use std::time::Duration;

use stripelog_engine::Tier;
use stripelog_sim::{Region, SimDisk};

use crate::{
    records::SMALL,
    rig::{Rig, Takes},
};

/// When the write of the newest durable root on `hdd` began.
fn newest_root(rig: &Rig, hdd: &SimDisk) -> Option<Duration> {
    let written = hdd.media().written().into_iter();
    let roots = written.filter(|&(block, _)| rig.region(Tier::Hdd, block) == Region::Roots);
    roots.filter_map(|(_, issued)| issued).max()
}

/// Opens the store and checkpoints, but crashes the `nth` time that only the first HDD has the
/// latest root. Says whether there was such a time.
fn crash_with_stray_root(rig: &Rig, nth: usize) -> bool {
    let hdds = rig.tier(Tier::Hdd);
    hdds[0].set_timing(Takes(Duration::from_millis(1)));
    hdds[1..].iter().for_each(|hdd| hdd.set_timing(Takes(Duration::from_millis(50))));
    let opening = rig.start(rig.options.clone());
    let mut strays = Vec::new();
    let finished = rig.run_until(async { opening.await?.flush().await }, || {
        let first = newest_root(rig, &hdds[0]);
        if hdds[1..].iter().all(|hdd| newest_root(rig, hdd) < first) && !strays.contains(&first) {
            strays.push(first);
        }
        strays.len() > nth
    });
    rig.crash();
    finished.is_none()
}

#[test]
fn a_root_that_reached_one_hdd_never_outranks_a_writer_that_went_on_without_it() {
    for nth in 0.. {
        let rig = Rig::new();
        let (_store, log) = rig.open_log("log");
        rig.append(&log, 3, SMALL);
        rig.crash();
        if !crash_with_stray_root(&rig, nth) {
            assert!(
                nth >= 4,
                "a reservation, a seal, a new stream and a checkpoint each write one"
            );
            break;
        }

        rig.lose(Tier::Hdd, 0..1);
        let (_store, log) = rig.open_log("log");
        rig.append(&log, 2, SMALL);
        rig.crash();

        rig.heal();
        let disagreements = rig.count("engine.roots_disagree");
        assert_eq!(rig.read_all(&rig.open_log("log").1), 5);
        assert_eq!(rig.count("engine.roots_disagree"), disagreements + 1);
    }
}
