use itertools::Itertools;
use stripelog_engine::{Error, Log, Store, Tier};
use stripelog_sim::{Access, Region, Tear};

use crate::{records::SMALL, rig::Rig};

/// A store whose flush was cut short and tried again in the same place, with the shards of the
/// first try back on these HDDs, as if their second writes had been lost.
fn with_first_try_on(hdds: &[usize]) -> (Rig, Store, Log) {
    let mut rig = Rig::new();
    let (store, log) = rig.open_log("log");
    rig.append(&log, 60, SMALL);
    let (began, disks) = (rig.now(), rig.tier(Tier::Hdd));
    let flush = async move { store.flush().await };
    let flushed = rig.run_until(flush, || disks[0].in_flight().contains(&Access::Flush));
    assert!(flushed.is_none());
    rig.cut_power(|| Tear::KeepAll);
    let first_try = hdds.iter().map(|&hdd| {
        let disk = &disks[hdd];
        (disk, rig.written_on(disk, Region::Bands, began), disk.media().clone())
    });
    let first_try: Vec<_> = first_try.collect();

    // Other chunks, so that the two tries differ in every shard.
    rig.options.chunk_bytes = 3 * SMALL;
    let began = rig.now();
    let (store, log) = rig.open_log("log");
    for (disk, blocks, media) in first_try {
        let second_try = rig.written_on(disk, Region::Bands, began);
        assert!(!blocks.is_empty() && blocks.iter().all(|block| second_try.contains(block)));
        for block in blocks {
            disk.media().tamper(block, |bytes| media.read(block, bytes));
        }
    }
    (rig, store, log)
}

#[test]
fn surviving_shards_of_an_interrupted_flush_never_mix_with_its_retry() {
    let mut rebuilt = 0;
    for hdds in (0..6).combinations(2) {
        let (rig, _store, log) = with_first_try_on(&hdds);
        assert_eq!(rig.read_all(&log), 60);
        rebuilt += rig.count("engine.stripe_rebuilt").min(1);
    }
    assert_eq!(rebuilt, 14, "all pairs but that of the parity shards hold data");
}

#[test]
fn more_surviving_shards_than_parity_give_an_error_and_no_old_bytes() {
    for hdds in (0..6).combinations(3) {
        let (rig, _store, log) = with_first_try_on(&hdds);
        assert!(matches!(rig.read(&log), (_, Some(Error::Lost { .. }))));
        rig.assert_reached("engine.stripe_lost");
    }
}
