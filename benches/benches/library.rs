//! The library's calls, on a store with the code 4+2.

mod support;

use anyhow::Result;
use criterion::Criterion;
use stripelog_benches::{
    data::noise,
    scratch::{self, Shape},
};
use stripelog_engine::{Bytes, Log, Offset, Store, Timestamp, Wait};

use crate::support::{measure, time};

const RECORD_BYTES: usize = 1 << 10;
/// Far more than the cache holds.
const LOG_BYTES: usize = 256 << 20;
const RECORDS: u64 = (LOG_BYTES / RECORD_BYTES) as u64;
const BLOB_BYTES: usize = 64 << 20;

fn appends(criterion: &mut Criterion, log: &Log) {
    for (record_bytes, in_flight) in [(256, 1), (1 << 10, 1024), (64 << 10, 64), (8 << 20, 4)] {
        let record = Bytes::from(noise(record_bytes));
        let name = format!("append/{record_bytes} B x {in_flight}");
        measure(criterion, &name, record_bytes * in_flight, || {
            let mut last = Offset(0);
            let taken = time(|| {
                let commits: Vec<_> = (0..in_flight).map(|_| log.append(record.clone())).collect();
                commits.into_iter().try_for_each(|commit| commit.wait().map(|at| last = at))
            })?;
            // Or a long run would fill the store.
            log.trim(last).wait()?;
            Ok(taken)
        });
    }
}

fn tail_reads(criterion: &mut Criterion, log: &Log) -> Result<()> {
    let (record, mut follower) = (Bytes::from(noise(RECORD_BYTES)), log.read(..).follow());
    measure(criterion, "tail/from an append to its follower", RECORD_BYTES, || {
        time(|| {
            drop(log.append(record.clone()));
            follower.next().wait()
        })
    });
    let last = log.append(record).wait()?;
    measure(criterion, "tail/read the last record", RECORD_BYTES, || {
        time(|| log.read(last..).next().wait())
    });
    Ok(())
}

fn cold_reads(criterion: &mut Criterion, state: &str, log: &Log) {
    let mut random = fastrand::Rng::with_seed(1);
    measure(criterion, &format!("{state}/scan"), LOG_BYTES, || time(|| scratch::scan(log)));
    measure(criterion, &format!("{state}/seek by offset"), RECORD_BYTES, || {
        time(|| log.read(Offset(random.u64(..RECORDS))..).next().wait())
    });
    measure(criterion, &format!("{state}/seek by time"), RECORD_BYTES, || {
        time(|| log.seek_time(Timestamp(random.u64(..RECORDS) as i64)).wait())
    });
}

fn keys(criterion: &mut Criterion, store: &Store) -> Result<()> {
    const KEYS: usize = 100;
    let value = [7; 16];
    (0..KEYS).try_for_each(|number| store.put_key(format!("position/{number}"), value).wait())?;
    let key = "position/0";
    measure(criterion, "key/put", value.len(), || time(|| store.put_key(key, value).wait()));
    measure(criterion, "key/put if", value.len(), || {
        time(|| store.put_key_if(key, Some(&value), value).wait())
    });
    measure(criterion, "key/get", value.len(), || time(|| store.key(key).wait()));
    measure(criterion, "key/list", KEYS * value.len(), || time(|| store.keys("position/").wait()));
    Ok(())
}

fn blobs(criterion: &mut Criterion, store: &Store) -> Result<()> {
    let data = noise(BLOB_BYTES);
    let write = |name| {
        let mut writer = store.blob_writer();
        writer.write(&data).wait()?;
        writer.finish(name).wait()
    };
    measure(criterion, "blob/write", BLOB_BYTES, || {
        let taken = time(|| write("passing"))?;
        store.delete_blob("passing").wait()?;
        Ok(taken)
    });
    write("kept")?;
    let (blob, mut random) = (store.blob("kept").wait()?, fastrand::Rng::with_seed(1));
    measure(criterion, "blob/read whole", BLOB_BYTES, || time(|| blob.read(..).wait()));
    measure(criterion, "blob/read 4 KiB", 4096, || {
        let at = random.u64(..blob.len() - 4096);
        time(|| blob.read(at..at + 4096).wait())
    });
    Ok(())
}

fn main() -> Result<()> {
    let criterion = &mut Criterion::default().configure_from_args();
    let folder = support::scratch(Shape::DEFAULT)?;
    let store = folder.open()?;
    appends(criterion, &store.log("appended").wait()?);
    tail_reads(criterion, &store.log("followed").wait()?)?;
    keys(criterion, &store)?;
    blobs(criterion, &store)?;
    let records = scratch::records(RECORD_BYTES, LOG_BYTES);
    cold_reads(criterion, "cold", &scratch::fill(&store, "filled", records)?);
    store.close().wait()?;
    folder.lose_hdds(2)?;
    cold_reads(criterion, "degraded", &folder.open()?.open_log("filled").wait()?);
    criterion.final_summary();
    Ok(())
}
