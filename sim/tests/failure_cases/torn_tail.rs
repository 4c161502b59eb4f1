use std::collections::BTreeSet;

use stripelog_sim::{Coverage, Region, Tear};

use crate::{records::SMALL, rig::Shape};

#[test]
fn any_subset_of_the_last_frames_sectors_leaves_a_clean_prefix() {
    let (mut ends, mut coverage) = (BTreeSet::new(), Coverage::default());
    for seed in 0..200 {
        let mut rig = Shape { seed, ..Shape::default() }.build();
        // Frames are short then, so that these records make several.
        rig.options.memory_bytes = 1 << 20;
        let (_store, log) = rig.open_log("log");
        rig.append(&log, 5, SMALL);
        let _unacknowledged = rig.submit(&log, 6, 12_000);
        rig.until(|| rig.disks[0].in_flight().len() >= 3);
        rig.cut_power(|| if seed % 2 == 0 { Tear::Sectors } else { Tear::KeepAll });

        let (_store, log) = rig.open_log("log");
        let end = rig.read_all(&log);
        assert!((5..=11).contains(&end), "{end}");
        rig.append(&log, 1, SMALL);
        rig.crash();
        assert_eq!(rig.read_all(&rig.open_log("log").1), end + 1, "what was dropped stays so");
        ends.insert(end);
        coverage.merge(&rig.world.trace().coverage);
    }
    assert!(ends.is_superset(&[5, 7, 8, 9, 10].into()), "the stream ended only at {ends:?}");
    for name in ["sim.sector_garbled", "wal.torn_tail", "wal.whole_frame_after_tear"] {
        assert!(coverage.get(name) > 0, "{name} never happened");
    }
}

#[test]
fn a_mirrored_last_frame_is_kept_only_if_all_sectors_of_one_copy_landed() {
    for landed in 0..=u8::MAX {
        let rig = Shape { ssds: 2, hdds: 2, ..Shape::default() }.build();
        let (_store, log) = rig.open_log("log");
        rig.append(&log, 1, SMALL);
        let began = rig.now();
        rig.append(&log, 1, 4000);
        rig.crash();
        let copies = rig.written(Region::Ring, began);
        assert_eq!(copies.len(), 2);
        for ((disk, block), landed) in copies.into_iter().zip([landed, !landed]) {
            rig.disks[disk].media().tamper(block, |bytes| {
                let sectors = bytes.chunks_mut(512).enumerate();
                sectors.filter(|(at, _)| landed >> at & 1 == 0).for_each(|(_, old)| old.fill(0));
            });
        }

        let (_store, log) = rig.open_log("log");
        assert_eq!(rig.read_all(&log), if [0, u8::MAX].contains(&landed) { 2 } else { 1 });
        rig.append(&log, 1, SMALL);
    }
}
