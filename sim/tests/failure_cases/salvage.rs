use stripelog_engine::{Amendment, Error, Health, Offset, Tier};

use crate::{
    records::SMALL,
    rig::{LARGE, Rig},
};

#[test]
fn without_any_ssd_a_salvage_keeps_the_last_checkpoint_and_reuses_no_offset() {
    let rig = Rig::new();
    let (store, log) = rig.open_log("log");
    rig.append(&log, 10, SMALL);
    rig.wait(store.flush()).unwrap();
    rig.append(&log, 5, SMALL);
    rig.crash();
    rig.lose(Tier::Ssd, 0..6);
    let losses = rig.assert_untouched_by(|| rig.wait(rig.open_store().losses()).unwrap());
    assert!(losses.tail.is_some() && losses.ranges.is_empty());

    rig.wait(rig.amend(Amendment::Salvage)).unwrap();
    // What was given up stays so.
    rig.heal();
    let (_store, log) = rig.open_log("log");
    let (10, Some(Error::Skipped { offsets, .. })) = rig.read(&log) else { panic!("no gap") };
    assert!(offsets.start == Offset(10) && offsets.end > Offset(15));
    assert_eq!(rig.wait(log.append("next")).unwrap(), offsets.end);
}

#[test]
fn past_m_hdds_a_salvage_keeps_what_can_be_read_and_refuses_the_disks_left_behind() {
    let rig = Rig::new();
    let (store, log) = rig.open_log("log");
    rig.append(&log, 200, LARGE / 16);
    rig.wait(store.close()).unwrap();
    rig.lose(Tier::Hdd, 0..3);
    let listed = rig.wait(rig.open_store().losses()).unwrap().ranges;
    let lost: u64 = listed.iter().map(|loss| loss.offsets.end.0 - loss.offsets.start.0).sum();
    assert!((1..200).contains(&lost), "{listed:?}");
    rig.crash();

    rig.wait(rig.amend(Amendment::Salvage)).unwrap();
    rig.heal();
    let (store, log) = rig.open_log("log");
    assert_eq!(rig.wait(store.give_up_losses()).unwrap(), listed);
    let (mut next, mut read) = (Offset(0), 0);
    while next < Offset(200) {
        match rig.wait(log.read(next..).next()) {
            Ok(Some(entry)) => (next, read) = (entry.end(), read + 1),
            Err(Error::Skipped { offsets, .. }) => next = offsets.end,
            other => panic!("{other:?}"),
        }
    }
    let status = rig.status(&store);
    assert_eq!((read, status.health, status.hdd_losses), (200 - lost, Health::Degraded, 2));
    assert_eq!(status.problems.iter().filter(|it| it.contains("no longer part")).count(), 3);
    rig.append(&log, 1, SMALL);
}
