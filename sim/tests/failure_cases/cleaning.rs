use stripelog_engine::{Log, Store, Tier};

use crate::{
    records::SMALL,
    rig::{HOUR, MINUTE, Rig, Shape},
};

/// Two logs that share every band, half and half.
fn interleave(rig: &Rig, store: &Store, rounds: usize) -> [Log; 2] {
    let logs = ["kept", "deleted"].map(|name| rig.wait(store.log(name)).unwrap());
    for _ in 0..rounds {
        if logs.iter().any(|log| rig.try_append(log, 25, SMALL).is_err()) {
            break;
        }
        rig.wait(store.flush()).unwrap();
    }
    logs
}

fn data_bytes(rig: &Rig, store: &Store) -> u64 {
    let status = rig.status(store);
    status.used_bytes - status.checkpoint_bytes
}

pub fn hdd_reads(rig: &Rig, store: &Store) -> u64 {
    let disks = rig.status(store).disks.into_iter().filter(|disk| disk.tier == Tier::Hdd);
    disks.map(|disk| disk.counters.reads).sum()
}

#[test]
fn a_delete_frees_a_full_store_in_which_no_band_becomes_empty() {
    let rig = Rig::new();
    let store = rig.open_store();
    let [kept, deleted] = interleave(&rig, &store, usize::MAX);
    rig.assert_reached("engine.full");
    let end = rig.read_all(&kept);
    rig.wait(deleted.delete()).unwrap();
    for _ in 0..end / 2 / 50 {
        rig.append(&kept, 50, SMALL);
    }
    rig.assert_reached("engine.cleaned");
    rig.crash();
    assert_eq!(rig.read_all(&rig.open_log("kept").1), end + end / 2 / 50 * 50);
}

#[test]
fn sparse_bands_are_cleaned_in_time_and_then_left_alone() {
    let rig = Rig::new();
    let store = rig.open_store();
    let [kept, deleted] = interleave(&rig, &store, 40);
    let before = data_bytes(&rig, &store);
    rig.wait(deleted.delete()).unwrap();
    rig.sleep(5 * MINUTE);
    assert_eq!(rig.count("engine.cleaned"), 0);
    rig.sleep(HOUR);
    assert!(data_bytes(&rig, &store) < before * 6 / 10);
    let moved = rig.status(&store).hdd.upkeep;
    rig.sleep(10 * HOUR);
    assert_eq!((rig.status(&store).hdd.upkeep, rig.read_all(&kept)), (moved, 1000));
}

#[test]
fn bands_written_narrow_are_widened_once_the_disks_are_back() {
    let rig = Rig::new();
    rig.lose(Tier::Hdd, 0..2);
    let (store, log) = rig.open_log("log");
    rig.append(&log, 2000, SMALL);
    rig.sleep(HOUR);
    assert!(data_bytes(&rig, &store) > 2 * 2000 * SMALL as u64);
    rig.heal();
    rig.sleep(HOUR);
    rig.assert_reached("engine.narrow_band_cleaned");
    assert!(data_bytes(&rig, &store) < 17 * 200 * SMALL as u64);
    assert_eq!(rig.read_all(&log), 2000);
}

#[test]
fn the_scattered_chunks_of_a_slow_log_are_joined() {
    let rig = Shape { zones: 256, ..Shape::default() }.build();
    let (store, log) = rig.open_log("log");
    for _ in 0..128 {
        rig.append(&log, 1, 100);
        rig.wait(store.flush()).unwrap();
    }
    rig.sleep(HOUR);
    rig.assert_reached("engine.chunks_joined");
    rig.crash();
    let (store, log) = rig.open_log("log");
    let before = hdd_reads(&rig, &store);
    assert_eq!(rig.read_all(&log), 128);
    assert!(hdd_reads(&rig, &store) - before <= 16, "it was 128 chunks and 4 pages");
}
