use stripelog_engine::{Error, Offset, Tier};

use crate::{
    records::SMALL,
    rig::{LARGE, Rig, Shape},
};

#[test]
fn a_delete_on_a_full_store_returns_space_and_writes_resume() {
    let rig = Rig::new();
    let (store, kept) = rig.open_log("kept");
    let brief = rig.wait(store.log("brief")).unwrap();
    rig.fill(&[&kept, &brief]);
    let (end, used) = (rig.read_all(&kept), rig.wait(store.status()).unwrap().used_bytes);
    assert!(matches!(rig.try_append(&kept, 8, LARGE), Err(Error::Full)));

    rig.wait(brief.delete()).unwrap();
    rig.append(&kept, 8, LARGE);
    rig.assert_reached("engine.band_freed");
    assert!(rig.wait(store.status()).unwrap().used_bytes < used);
    assert_eq!(rig.read_all(&kept), end + 8);
}

#[test]
fn a_full_store_reads_trims_deletes_flushes_and_recovers_after_losing_m_disks() {
    for (hdds, crashes_first) in [(6, false), (6, true), (9, false), (9, true)] {
        let rig = Shape { hdds, ..Shape::default() }.build();
        let (mut store, mut trimmed) = rig.open_log("trimmed");
        rig.fill(&[&trimmed, &rig.wait(store.log("deleted")).unwrap()]);
        let end = rig.read_all(&trimmed);
        rig.lose(Tier::Ssd, 0..2);
        rig.lose(Tier::Hdd, 0..2);
        if crashes_first {
            rig.crash();
            (store, trimmed) = rig.open_log("trimmed");
        }

        assert_eq!(rig.read_all(&trimmed), end);
        rig.assert_reached("engine.stripe_rebuilt");
        rig.wait(store.flush()).unwrap();
        rig.wait(trimmed.trim(Offset(end / 2))).unwrap();
        rig.wait(async { store.open_log("deleted").await?.delete().await }).unwrap();
        rig.crash();

        let (store, trimmed) = rig.open_log("trimmed");
        assert_eq!(rig.wait(store.logs()).unwrap().len(), 1);
        assert_eq!(rig.wait(trimmed.info()).unwrap().start, Offset(end / 2));
        rig.append(&trimmed, 1, SMALL);
        rig.wait(store.flush()).unwrap();
        assert_eq!(rig.read_all(&trimmed), end + 1);
    }
}
