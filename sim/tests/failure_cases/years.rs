//! A long life, in small: 1,000 logs of three retention periods on a store that is four fifths full.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::try_join_all;
use stripelog_engine::{Layout, Options, Retention, Tier};
use stripelog_sim::{Machine, World};

use crate::rig::{Rig, SECOND};

const LOGS: usize = 1000;
const RECORD_BYTES: usize = 8 << 10;
const PERIODS: [u32; 3] = [1, 3, 8];

fn write_through(hdd_bytes: u64, capacities: u64) {
    let disks = [[(Tier::Ssd, 64 << 20); 6], [(Tier::Hdd, hdd_bytes); 6]].concat();
    let layout = Layout::for_disks(&disks);
    let capacity = layout.capacity(&disks).unwrap();
    let rig = Rig {
        machine: Machine::new(World::new(1), &disks, layout).unwrap(),
        options: Options::default(),
    };
    let store = rig.open_store();
    // Each log gets a record in each tick, and keeps it for four periods on average.
    let (tick, tick_bytes) = (10 * SECOND, (LOGS * RECORD_BYTES) as u64);
    let period = tick.mul_f64(0.8 * capacity as f64 / tick_bytes as f64 / 4.0);
    let make = async |nth: usize| {
        let log = store.log(&nth.to_string()).await?;
        log.retain(Retention { age: Some(period * PERIODS[nth % 3]), bytes: None })
            .await
            .map(|()| log)
    };
    let logs = rig.wait(try_join_all((0..LOGS).map(make))).unwrap();

    let (record, ticks) = (Bytes::from(vec![0; RECORD_BYTES]), capacities * capacity / tick_bytes);
    let (mut longest, mut samples) = (Duration::ZERO, Vec::new());
    for _ in 0..ticks {
        let (began, appends) =
            (rig.now(), try_join_all(logs.iter().map(|log| log.append(record.clone()))));
        rig.block_on(appends).unwrap();
        longest = longest.max(rig.now() - began);
        rig.sleep(tick.saturating_sub(rig.now() - began));
        samples.push(rig.status(&store));
    }
    rig.wait(store.flush()).unwrap();
    let held: u64 = rig.wait(store.logs()).unwrap().iter().map(|log| log.bytes).sum();
    let fullness = held as f64 / capacity as f64;
    let amplification = rig.status(&store).hdd.written() as f64 / (ticks * tick_bytes) as f64;
    let peak = |samples: &[stripelog_engine::Status]| {
        samples.iter().map(|it| it.metadata_bytes).max().unwrap()
    };
    let (early, late) = samples.split_at(samples.len() * 2 / 3);
    println!(
        "{fullness:.3} full, {amplification:.3} HDD bytes a byte, {longest:?} at most for a tick, \
         {} and then {} bytes of metadata",
        peak(early),
        peak(late)
    );
    assert!(fullness >= 0.8 && amplification <= 1.7 && longest < SECOND);
    assert!(peak(late) <= peak(early) * 5 / 4);
}

#[test]
fn three_capacities_pass_through_a_nearly_full_store_at_little_cost() {
    write_through(512 << 20, 3);
}

#[test]
#[ignore = "it writes 40 GB"]
fn ten_capacities_do_so_too() {
    write_through(1 << 30, 10);
}
