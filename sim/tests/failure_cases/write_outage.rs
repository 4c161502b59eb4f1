use stripelog_engine::{Error, Tier};
use stripelog_sim::{Fault, Spell};

use crate::{
    records::SMALL,
    rig::{LARGE, Rig, Shape},
};

#[test]
fn a_blob_that_an_outage_interrupts_gives_its_space_back() {
    let rig = Rig::new();
    let store = rig.open_store();
    let mut writer = store.blob_writer();
    rig.wait(writer.write(&[7; 8 * LARGE])).unwrap();
    rig.wait(store.flush()).unwrap();
    rig.afflict(Tier::Hdd, 0..6, Spell::lasting(Fault::WriteError));
    assert!(matches!(rig.wait(writer.write(&[7; 8 * LARGE])), Err(Error::Unwritable(_))));
    drop(writer);

    rig.wait(rig.world.sleep(rig.options.recheck_after));
    rig.heal();
    rig.until(|| rig.count("engine.writes_resumed") > 0);
    rig.wait(store.flush()).unwrap();
    let status = rig.wait(store.status()).unwrap();
    assert_eq!(status.used_bytes, status.checkpoint_bytes);
}

#[test]
fn a_disk_that_keeps_failing_and_returning_strands_no_more_bands() {
    let rig = Shape { hdds: 8, ..Shape::default() }.build();
    let (store, log) = rig.open_log("log");
    let mut data_bytes = Vec::new();
    for round in 1..=6 {
        rig.afflict(Tier::Hdd, 2..3, Spell::once(Fault::WriteError));
        rig.append(&log, 1, SMALL);
        rig.wait(store.flush()).unwrap();
        rig.until(|| rig.count("engine.disk_returned") == round);
        let status = rig.wait(store.status()).unwrap();
        data_bytes.push(status.used_bytes - status.checkpoint_bytes);
    }
    let band_bytes = 7 * rig.layout.zone_bytes;
    assert!(data_bytes[5] - data_bytes[1] < band_bytes, "{data_bytes:?}");
    assert_eq!(rig.read_all(&log), 6);
}
