use stripelog_engine::Error;

use crate::{records::SMALL, rig::Shape};

#[test]
fn two_halves_of_a_store_never_both_take_writes() {
    // With two or four HDDs, each half can hold all the data.
    for (hdds, needed) in [(2, 2), (3, 2), (4, 3), (6, 4)] {
        for split in 1..(1u32 << hdds) - 1 {
            let rig = Shape { ssds: 0, hdds, ..Shape::default() }.build();
            let (store, log) = rig.open_log("log");
            rig.append(&log, 1, SMALL);
            rig.wait(store.close()).unwrap();

            let mut writers = 0;
            for side in [0, 1] {
                let half = (0..hdds).filter(|disk| split >> disk & 1 == side);
                let half: Vec<_> = half.map(|disk| rig.disks[disk].clone()).collect();
                let has_quorum = half.len() >= needed;
                let outcome = rig
                    .wait(async { rig.start_on(half, rig.options.clone()).await?.log("log").await })
                    .and_then(|log| rig.try_append(&log, 1, SMALL));
                match outcome {
                    Ok(()) => writers += 1,
                    Err(Error::Unwritable(_) | Error::CannotOpen(_)) => assert!(!has_quorum),
                    Err(other) => panic!("{other}"),
                }
                rig.crash();
            }
            assert!(writers <= 1, "both halves of {split:b} took writes");
            assert_eq!(rig.read_all(&rig.open_log("log").1), 1 + writers);
        }
    }
}
