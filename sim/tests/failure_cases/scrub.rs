use std::time::Duration;

use stripelog_engine::{Health, Tier};
use stripelog_sim::Region;

use crate::{
    records::SMALL,
    rig::{HOUR, LARGE, Rig},
};

/// A closed store whose two first HDDs have had `harm` done to every block of their zones.
fn harmed(harm: fn(&stripelog_sim::SimDisk, u64)) -> Rig {
    let rig = Rig::new();
    let (store, log) = rig.open_log("log");
    rig.append(&log, 500, SMALL);
    rig.append(&log, 30, LARGE);
    rig.wait(store.close()).unwrap();
    for hdd in &rig.tier(Tier::Hdd)[..2] {
        rig.written_on(hdd, Region::Bands, Duration::ZERO).into_iter().for_each(|at| harm(hdd, at));
    }
    rig
}

fn assert_the_first_two_hdds_do_their_part(rig: &Rig) {
    rig.crash();
    rig.lose(Tier::Hdd, 2..4);
    assert_eq!(rig.read_all(&rig.open_log("log").1), 530);
}

#[test]
fn a_scrub_repairs_rot_and_a_second_finds_nothing() {
    let rig = harmed(|hdd, block| hdd.rot(block));
    rig.tier(Tier::Hdd)[5].rot(8);
    let store = rig.open_store();
    let [first, second] = [(); 2].map(|()| rig.wait(store.scrub()).unwrap());
    assert!(first.repaired_blocks > 300 && first.lost.is_empty(), "{first:?}");
    assert_eq!((second.repaired_blocks, rig.status(&store).health), (0, Health::Ok));
    rig.tier(Tier::Hdd)[5].rot(0);
    assert_the_first_two_hdds_do_their_part(&rig);
}

#[test]
fn a_scrub_moves_shards_off_bad_sectors() {
    let rig = harmed(|hdd, block| {
        if block % 16 == 3 {
            hdd.spoil_sector(block)
        }
    });
    let store = rig.open_store();
    assert!(rig.wait(store.scrub()).unwrap().lost.is_empty());
    rig.assert_reached("engine.zone_evicted");
    assert_the_first_two_hdds_do_their_part(&rig);
}

#[test]
fn a_scheduled_scrub_does_the_same_unasked() {
    let mut rig = harmed(|hdd, block| hdd.rot(block));
    rig.options.scrub_every = 5 * HOUR;
    let store = rig.open_store();
    rig.sleep(4 * HOUR);
    assert_eq!(rig.status(&store).scrub.last_finished, None);
    rig.sleep(2 * HOUR);
    assert!(rig.status(&store).scrub.last_finished.is_some_and(|ago| ago < HOUR));
    assert_the_first_two_hdds_do_their_part(&rig);
}

#[test]
fn a_read_repairs_what_it_finds_before_the_store_closes() {
    let rig = harmed(|hdd, block| hdd.rot(block));
    let rebuilds = || {
        let (before, (store, log)) = (rig.count("engine.stripe_rebuilt"), rig.open_log("log"));
        assert_eq!(rig.read_all(&log), 530);
        rig.wait(store.close()).unwrap();
        rig.count("engine.stripe_rebuilt") - before
    };
    rig.disks.iter().for_each(|disk| disk.set_timing(crate::rig::Takes(Duration::from_millis(1))));
    assert!(rebuilds() > 0);
    assert_eq!(rebuilds(), 0);
}

#[test]
fn an_interrupted_scrub_resumes() {
    let mut rig = harmed(|_, _| ());
    rig.options.flush_age = Duration::from_millis(1);
    let store = rig.open_store();
    let whole = rig.wait(store.scrub()).unwrap().checked_bytes;
    let scrubbing = store.clone();
    rig.world.spawn(async move { drop(scrubbing.scrub().await) });
    while rig.status(&store).scrub.progress.is_none_or(|(done, all)| done < all * 3 / 4) {}
    rig.crash();
    let rest = rig.wait(rig.open_store().scrub()).unwrap();
    assert!(rest.was_resumed && rest.checked_bytes < whole * 3 / 4, "{rest:?} of {whole}");
}

#[test]
fn a_scrub_names_what_is_beyond_repair_and_the_store_stays_damaged() {
    let rig = harmed(|hdd, block| hdd.rot(block));
    let third = &rig.tier(Tier::Hdd)[2];
    third.rot(rig.written_on(third, Region::Bands, Duration::ZERO)[100]);
    let (store, log) = rig.open_log("log");
    let lost = rig.wait(store.scrub()).unwrap().lost;
    assert_eq!((lost[0].name.as_str(), lost[0].offsets.start.0), ("log", rig.read(&log).0));
    rig.crash();
    assert_eq!(rig.status(&rig.open_store()).health, Health::Damaged);
}

#[test]
fn a_loss_that_a_read_has_met_is_known_after_closing_at_once() {
    let rig = harmed(|hdd, block| hdd.rot(block));
    let third = &rig.tier(Tier::Hdd)[2];
    third.rot(rig.written_on(third, Region::Bands, Duration::ZERO)[100]);
    let (store, log) = rig.open_log("log");
    assert!(rig.read(&log).1.is_some());
    rig.wait(store.close()).unwrap();
    assert_eq!(rig.status(&rig.open_store()).health, Health::Damaged);
}
