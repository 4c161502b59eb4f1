use futures_util::future::try_join_all;
use stripelog_engine::{Error, Log, Offset, Store, Tier};
use stripelog_sim::Access;

use crate::{
    records::record,
    rig::{Rig, Shape},
};

const LOGS: usize = 3000;
const RECORD_BYTES: usize = 3000;

/// Makes logs with two chunks in a sealed segment, and so with an index page each.
fn make_logs(rig: &Rig, store: &Store, names: &[String]) {
    let make = async |name: &String| {
        let log = store.log(name).await?;
        let append = |offset| log.append(record(name, offset, RECORD_BYTES));
        try_join_all([append(0), append(1)]).await?;
        log.seal().await
    };
    names
        .chunks(25)
        .for_each(|names| drop(rig.wait(try_join_all(names.iter().map(make))).unwrap()));
    rig.wait(store.flush()).unwrap();
}

/// The block that a reader of `log` asks for first.
fn index_block(rig: &Rig, log: &Log) -> u64 {
    let (mut reader, mut first) = (log.read(..), None);
    rig.run_until(async move { reader.next().await }, || {
        first = rig.disks.iter().find_map(|disk| disk.in_flight().pop());
        first.is_some()
    });
    assert_eq!(rig.count("engine.index_page_read"), 1);
    let Some(Access::Read(blocks)) = first else { panic!("{first:?} is no read") };
    blocks.start
}

#[test]
fn one_damaged_index_among_very_many_logs_slows_no_opening_and_harms_no_other_log() {
    let mut rig = Shape { zones: 512, ..Shape::default() }.build();
    rig.options.chunk_bytes = RECORD_BYTES;
    let (store, victim) = rig.open_log("victim");
    let others: Vec<String> = (0..LOGS).map(|number| format!("log-{number}")).collect();
    make_logs(&rig, &store, &["victim".to_owned()]);
    make_logs(&rig, &store, &others);
    let block = index_block(&rig, &victim);
    rig.crash();
    // Every band has a zone in the same place on each HDD, so this is all the page's shards.
    rig.tier(Tier::Hdd).iter().for_each(|hdd| hdd.rot(block));

    let store = rig.open_store();
    let status = rig.wait(store.status()).unwrap();
    let hdds = status.disks.iter().filter(|disk| disk.tier == Tier::Hdd);
    let bytes_read: u64 = hdds.map(|hdd| hdd.counters.bytes_read).sum();
    assert!(bytes_read <= status.checkpoint_bytes, "{bytes_read} bytes were read");
    assert!(status.checkpoint_bytes < status.used_bytes / 10);
    assert_eq!(rig.count("engine.index_page_read"), 1, "opening read no index page");

    let victim = rig.wait(store.open_log("victim")).unwrap();
    let (0, Some(Error::Lost { log, offsets, .. })) = rig.read(&victim) else {
        panic!("the loss was not reported");
    };
    assert_eq!((log.as_str(), offsets), ("victim", Offset(0)..Offset(2)));
    rig.append(&victim, 1, RECORD_BYTES);
    for name in &others {
        assert_eq!(rig.read_all(&rig.wait(store.open_log(name)).unwrap()), 2);
    }
}
