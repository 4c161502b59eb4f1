use stripelog_engine::Tier;
use stripelog_sim::{Fault, Spell};

use crate::rig::{LARGE, Rig};

/// The first disk of `tier` drops the pages of one flush, during an append or a checkpoint. Had the
/// store counted on them, losing two other disks would be one loss too many.
fn survives_a_dropped_flush(tier: Tier, record_bytes: usize, checkpoints: bool) -> Rig {
    let rig = Rig::new();
    let (store, log) = rig.open_log("log");
    rig.afflict(tier, 0..1, Spell::once(Fault::FlushDropsData));
    rig.append(&log, 1, record_bytes);
    if checkpoints {
        rig.wait(store.flush()).unwrap();
    }
    assert_eq!(rig.count("fault.flush_drops_data"), 1);
    rig.crash();
    rig.lose(tier, 1..3);
    assert_eq!(rig.read_all(&rig.open_log("log").1), 1);
    rig
}

#[test]
fn a_wal_write_that_drops_its_pages_is_sent_again() {
    survives_a_dropped_flush(Tier::Ssd, 16_000, false).assert_reached("wal.records_resent");
}

#[test]
fn a_bypass_write_whose_flush_drops_its_pages_is_written_again() {
    survives_a_dropped_flush(Tier::Hdd, LARGE, false).assert_reached("engine.bypass_retried");
}

#[test]
fn a_checkpoint_whose_flush_drops_its_pages_is_written_again() {
    survives_a_dropped_flush(Tier::Hdd, 16_000, true).assert_reached("engine.checkpoint_failed");
}

#[test]
fn a_flush_that_succeeds_after_a_failed_one_vouches_for_no_earlier_write() {
    let rig = Rig::new();
    let (_store, log) = rig.open_log("log");
    rig.afflict(Tier::Hdd, 0..1, Spell::once(Fault::FlushDropsData));
    // Two writers share the disk's cache, and only one of them sees the flush fail.
    let appends = rig.submit(&log, 2, LARGE);
    rig.until(|| rig.disks[6].in_flight().len() == 2);
    rig.wait(futures_util::future::try_join_all(appends)).unwrap();
    assert_eq!(rig.count("engine.bypass_retried"), 2);
    // Its check includes a flush.
    rig.until(|| rig.count("engine.disk_returned") == 1);
    rig.crash();
    rig.lose(Tier::Hdd, 1..3);
    assert_eq!(rig.read_all(&rig.open_log("log").1), 2);
}
