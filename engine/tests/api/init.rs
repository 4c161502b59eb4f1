use std::{fs, thread};

use stripelog_engine::{Error, FolderError, Init, Store, Wait};

use crate::support::{entries, scratch, small, store_with_a_record};

#[test]
fn a_plan_describes_the_store_and_makes_nothing() {
    let folder = scratch();
    let plan = small(folder.path().join("store")).plan().unwrap();
    assert_eq!((plan.disks.len(), plan.ssd_losses, plan.hdd_losses), (12, 2, 2));
    assert!((100 << 20..128 << 20).contains(&plan.capacity_bytes), "{plan:?}");
    assert!(plan.notes.iter().any(|note| note.contains("share one device")), "{plan:?}");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn of_racing_creations_exactly_one_makes_the_store() {
    let folder = scratch();
    let init = small(folder.path().join("new/store"));
    let made = thread::scope(|scope| {
        let racers = [(); 4].map(|()| scope.spawn(|| init.create_if_missing().unwrap()));
        racers.into_iter().filter_map(|racer| racer.join().unwrap()).count()
    });
    assert_eq!(made, 1);
    let store = Store::open(folder.path().join("new/store")).wait().unwrap();
    assert_eq!(store.status().wait().unwrap().problems, [""; 0]);
}

#[test]
fn an_interrupted_creation_does_not_block_the_next() {
    let folder = scratch();
    small(&folder).create().unwrap();
    // As a crash just before the last step leaves it.
    let settings = folder.path().join("stripelog.toml");
    fs::rename(&settings, settings.with_extension("toml.new-default")).unwrap();
    small(&folder).create().unwrap();
    assert_eq!(Store::open(&folder).wait().unwrap().logs().wait().unwrap(), []);
}

#[test]
fn a_store_that_lost_its_settings_is_not_taken_for_leftovers() {
    let folder = store_with_a_record();
    let settings = folder.path().join("stripelog.toml");
    fs::remove_file(&settings).unwrap();
    let refused = Store::open_or_create(&folder).wait();
    assert!(matches!(refused, Err(Error::Folder(FolderError::Unfit(_)))), "{refused:?}");

    let list = |tier| (0..6).map(|n| format!("disks/{tier}{n}")).collect::<Vec<_>>();
    let text = format!("format = 1\nssds = {:?}\nhdds = {:?}", list("ssd"), list("hdd"));
    fs::write(settings, text).unwrap();
    assert_eq!(entries(&Store::open(&folder).wait().unwrap(), "a"), ["one"]);
}

#[test]
fn a_creation_that_fails_halfway_removes_what_it_made() {
    let folder = scratch();
    let store = folder.path().join("store");
    // The second cannot be made, which shows only once the first has been.
    let hdds = [store.join("a"), store.join("a/b")];
    let init = Init::new(&store).hdds(hdds).hdd_size(32 << 20).testing(true);
    init.plan().unwrap();
    init.create().unwrap_err();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn hdds_alone_make_a_store() {
    let folder = scratch();
    let hdds = ["a", "b", "c"].map(|name| folder.path().join(name));
    let plan = Init::new(&folder).hdds(hdds).hdd_size(32 << 20).testing(true).create().unwrap();
    assert_eq!((plan.ssd_losses, plan.hdd_losses), (0, 1));
    let store = Store::open(&folder).wait().unwrap();
    store.log("a").wait().unwrap().append("one").wait().unwrap();
    assert_eq!(entries(&store, "a"), ["one"]);
}
