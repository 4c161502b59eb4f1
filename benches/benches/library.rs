//! The library's calls, on a default store.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use stripelog_benches::{Scratch, noise};
use stripelog_engine::{Bytes, Log, NewEntry, Offset, Result, Store, TimeRange, Timestamp, Wait};

const RECORD_BYTES: usize = 1 << 10;
/// Far more than the cache holds.
const RECORDS: u64 = 512 << 10;
const BLOB_BYTES: usize = 64 << 20;

async fn fill(store: &Store) -> Result<Log> {
    let (log, record) = (store.log("filled").await?, Bytes::from(noise(RECORD_BYTES)));
    for number in 0..RECORDS {
        store.ready().await;
        drop(
            log.append(
                NewEntry::new(record.clone()).times(TimeRange::at(Timestamp(number as i64))),
            ),
        );
    }
    store.flush().await?;
    assert_eq!(log.info().await?.end, Offset(RECORDS));
    Ok(log)
}

async fn scan(log: &Log) -> Result<()> {
    let mut reader = log.read(..);
    while let Some(entry) = reader.next().await? {
        black_box(entry);
    }
    Ok(())
}

async fn stream_blob(store: &Store, name: &str, data: &[u8]) -> Result<()> {
    let mut writer = store.blob_writer();
    writer.write(data).await?;
    writer.finish(name).await
}

fn measure(
    criterion: &mut Criterion,
    name: &str,
    bytes: usize,
    mut call: impl FnMut() -> Result<()>,
) {
    let mut group = criterion.benchmark_group("library");
    group.sample_size(10).throughput(Throughput::Bytes(bytes as u64));
    group.bench_function(name, |bencher| bencher.iter(|| call().expect("the call succeeds")));
}

fn library(criterion: &mut Criterion) {
    let scratch = Scratch::new(env!("CARGO_TARGET_TMPDIR")).expect("a scratch store");
    let store = &scratch.store;
    let log = fill(store).wait().expect("a filled log");
    let data = noise(BLOB_BYTES);
    stream_blob(store, "kept", &data).wait().expect("a blob");
    let blob = store.blob("kept").wait().expect("just written");
    let mut rng = fastrand::Rng::with_seed(1);

    measure(criterion, "scan", RECORDS as usize * RECORD_BYTES, || scan(&log).wait());
    measure(criterion, "read one record", RECORD_BYTES, || {
        log.read(Offset(rng.u64(..RECORDS))..).next().wait().map(drop)
    });
    measure(criterion, "seek by time", RECORD_BYTES, || {
        log.seek_time(Timestamp(rng.u64(..RECORDS) as i64)).wait().map(drop)
    });
    measure(criterion, "read 4 KiB of a blob", 4096, || {
        let at = rng.u64(..blob.len() - 4096);
        blob.read(at..at + 4096).wait().map(drop)
    });
    measure(criterion, "write and delete a blob", BLOB_BYTES, || {
        stream_blob(store, "passing", &data).wait()?;
        store.delete_blob("passing").wait()
    });
    measure(criterion, "put a key", 16, || store.put_key("position", &data[..16]).wait());
    measure(criterion, "get a key", 16, || store.key("position").wait().map(drop));
    let record = Bytes::copy_from_slice(&data[..256]);
    measure(criterion, "append alone", record.len(), || {
        log.append(record.clone()).wait().map(drop)
    });
}

criterion_group!(benches, library);
criterion_main!(benches);
