use stripelog_engine::{Amendment, DiskChange, DiskId, Error, Health, Store, Tier};

use crate::{
    records::SMALL,
    rig::{LARGE, Rig, Shape},
};

fn replace(rig: &Rig, store: &Store, old: u32, name: String) {
    rig.wait(store.change_disks(DiskChange::Replace { old: DiskId(old), name })).unwrap();
    rig.wait(store.rebuild()).unwrap();
}

#[test]
fn a_full_store_loses_two_disks_has_them_replaced_and_loses_two_others() {
    let mut rig = Rig::new();
    let spares = [(); 2].map(|()| rig.plug_in(Tier::Hdd));
    let (_store, log) = rig.open_log("log");
    rig.fill(&[&log]);
    let end = rig.read_all(&log);
    rig.crash();
    rig.lose(Tier::Hdd, 0..2);
    let store = rig.open_store();
    (6..).zip(spares).for_each(|(old, name)| replace(&rig, &store, old, name));
    let status = rig.status(&store);
    assert_eq!((status.health, status.hdd_losses, status.disks.len()), (Health::Ok, 2, 12));
    rig.crash();
    rig.lose(Tier::Hdd, 2..4);
    assert_eq!(rig.read_all(&rig.open_log("log").1), end);
}

#[test]
fn writes_go_on_without_one_of_two_ssds_and_return_to_the_ssds_once_it_is_replaced() {
    let mut rig = Shape { ssds: 2, hdds: 12, ..Shape::default() }.build();
    let name = rig.plug_in(Tier::Ssd);
    let (store, log) = rig.open_log("log");
    let ssd_payload_of_appends = || {
        let before = rig.status(&store).ssd.payload;
        rig.append(&log, 100, SMALL);
        rig.status(&store).ssd.payload - before
    };
    let in_flight = rig.submit(&log, 100, SMALL);
    rig.lose(Tier::Ssd, 0..1);
    rig.wait(futures_util::future::try_join_all(in_flight)).unwrap();
    assert_eq!(ssd_payload_of_appends(), 0);
    replace(&rig, &store, 0, name);
    assert_eq!(ssd_payload_of_appends(), 100 * SMALL as u64);
    rig.crash();
    rig.lose(Tier::Ssd, 1..2);
    assert_eq!(rig.read_all(&rig.open_log("log").1), 300);
}

#[test]
fn a_disk_is_removed_only_if_the_code_still_fits_and_is_not_needed_afterwards() {
    let mut rig = Rig::new();
    let name = rig.plug_in(Tier::Hdd);
    let (store, log) = rig.open_log("log");
    rig.append(&log, 50, LARGE);
    let remove = || rig.wait(store.change_disks(DiskChange::Remove(DiskId(6))));
    assert!(matches!(remove(), Err(Error::DiskChange(_))));
    rig.wait(store.change_disks(DiskChange::Add { tier: Tier::Hdd, name })).unwrap();
    remove().unwrap();
    rig.crash();

    let store = rig.open_store();
    rig.wait(store.rebuild()).unwrap();
    assert!(rig.status(&store).disks.iter().all(|disk| disk.id != DiskId(6)));
    rig.crash();
    rig.lose(Tier::Hdd, 0..3);
    assert_eq!(rig.read_all(&rig.open_log("log").1), 50);
}

#[test]
fn half_a_mirror_can_be_given_a_new_partner_and_two_such_halves_are_not_mixed() {
    let mut rig = Shape { ssds: 2, hdds: 2, ..Shape::default() }.build();
    let spares = [(); 2].map(|()| rig.plug_in(Tier::Hdd));
    let (store, log) = rig.open_log("log");
    rig.append(&log, 10, SMALL);
    rig.wait(store.close()).unwrap();
    for (lost, name) in spares.into_iter().enumerate() {
        rig.heal();
        [lost, 3 - lost].into_iter().for_each(|hdd| rig.lose(Tier::Hdd, hdd..hdd + 1));
        assert!(rig.status(&rig.open_store()).is_provisional);
        rig.crash();
        let change = DiskChange::Replace { old: DiskId(2 + lost as u32), name };
        rig.wait(rig.amend(Amendment::Disks(change))).unwrap();
        let (store, log) = rig.open_log("log");
        rig.wait(store.rebuild()).unwrap();
        rig.append(&log, 1, SMALL);
        assert_eq!((rig.status(&store).health, rig.read_all(&log)), (Health::Ok, 11));
        rig.wait(store.close()).unwrap();
    }
    rig.heal();
    rig.lose(Tier::Hdd, 2..4);
    let refusal = rig.open(rig.options.clone()).unwrap_err().to_string();
    assert!(refusal.contains("different histories"), "{refusal}");
}

#[test]
fn one_more_disk_makes_room_in_a_full_store() {
    let mut rig = Rig::new();
    let name = rig.plug_in(Tier::Hdd);
    let (store, log) = rig.open_log("log");
    rig.fill(&[&log]);
    let end = rig.read_all(&log);
    rig.wait(store.change_disks(DiskChange::Add { tier: Tier::Hdd, name })).unwrap();
    for _ in 0..20 {
        rig.wait(store.rebuild()).unwrap();
        rig.append(&log, 1, LARGE);
    }
    rig.assert_reached("engine.disks_levelled");
    assert_eq!(rig.read_all(&log), end + 20);
}
