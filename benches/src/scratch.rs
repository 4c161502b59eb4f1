//! Stores to measure, and the loads that go through the library.

use std::{
    fs,
    hint::black_box,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, ensure};
use stripelog::bench::{self, Workload};
use stripelog_engine::{
    Bytes, Code, Folder, Init, Log, NewEntry, Store, TimeRange, Timestamp, Traffic, Wait,
};
use tempfile::TempDir;

use crate::{
    data::noise,
    device::Moved,
    interrupt,
    sample::{Sample, cpu_time},
    writers,
};

/// As in the default store: a ring of 64 MiB, after the label.
pub const SSD_BYTES: u64 = 65 << 20;
/// Sparse. Unlike the default store's, it does not vary with the room on the file system.
pub const HDD_BYTES: u64 = 16 << 30;

/// The disks of a store.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// How many SSDs it has.
    pub ssds: usize,
    /// How many HDDs it has.
    pub hdds: usize,
    /// The code of both tiers, if not their defaults.
    pub code: Option<Code>,
}

impl Shape {
    /// That of the default store, whose code is 4+2.
    pub const DEFAULT: Self = Self { ssds: 6, hdds: 6, code: None };

    /// As many disks in each tier as `code` has shards.
    pub fn of(code: Code) -> Self {
        Self { ssds: code.shards(), hdds: code.shards(), code: Some(code) }
    }
}

/// A store's folder, which is removed when this is dropped.
pub struct Scratch(TempDir);

impl Scratch {
    /// Makes a store of files, in a new folder within `parent`.
    pub fn new(parent: impl AsRef<Path>, shape: Shape) -> Result<Self> {
        let scratch = Self(TempDir::new_in(parent)?);
        Init::new(scratch.path())
            .ssds((0..shape.ssds).map(|number| scratch.path().join(format!("ssd{number}"))))
            .hdds((0..shape.hdds).map(|number| scratch.hdd(number)))
            .ssd_size(SSD_BYTES)
            .hdd_size(HDD_BYTES)
            .wal_code(shape.code)
            .data_code(shape.code)
            .testing(true)
            .create()?;
        Ok(scratch)
    }

    /// Makes a store of blank devices.
    pub fn on_devices(parent: &Path, ssds: &[PathBuf], hdds: &[PathBuf]) -> Result<Self> {
        let scratch = Self(TempDir::new_in(parent)?);
        Init::new(scratch.path()).ssds(ssds).hdds(hdds).testing(true).create()?;
        Ok(scratch)
    }

    /// Its folder.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The file of one of its HDDs.
    pub fn hdd(&self, number: usize) -> PathBuf {
        self.path().join(format!("hdd{number}"))
    }

    /// Removes the first `count` HDDs of the closed store.
    pub fn lose_hdds(&self, count: usize) -> Result<()> {
        Ok((0..count).try_for_each(|number| fs::remove_file(self.hdd(number)))?)
    }

    /// Opens it with the default settings.
    pub fn open(&self) -> Result<Store> {
        Ok(Store::open(self.path()).wait()?)
    }

    /// Opens it with another memory budget.
    pub fn open_with_memory(&self, bytes: usize) -> Result<Store> {
        let mut options = Folder::read(self.path())?.options();
        options.memory_bytes = bytes;
        Ok(Store::open_with(self.path(), options).wait()?)
    }
}

fn moved(traffic: Traffic) -> Option<Moved> {
    Some(Moved { written: traffic.written(), read: traffic.read })
}

/// Runs what `stripelog bench` runs: one thread that keeps many commits in flight.
pub fn append(store: &Store, workload: Workload) -> Result<Sample> {
    let mut cpu_before = None;
    let run = bench::run(store, workload, |_| {
        cpu_before.get_or_insert_with(cpu_time);
        interrupt::check().is_ok()
    })?;
    interrupt::check()?;
    ensure!(!run.filled_store, "the store filled up; make room or choose shorter turns");
    Ok(Sample {
        user_bytes: run.user_bytes,
        elapsed: run.elapsed,
        // Against Stripelog, this includes removing the logs.
        cpu: cpu_before.map(|before| cpu_time() - before),
        latency: Some(Duration::from_micros(run.latencies.value_at_quantile(0.5))),
        ssd: moved(run.ssd),
        hdd: moved(run.hdd),
    })
}

/// Gives each record in flight a thread and a log of its own.
pub fn append_from_threads(store: &Store, workload: Workload) -> Result<Sample> {
    let logs = (0..workload.in_flight).map(|number| store.log(&format!("writer/{number}")).wait());
    let logs = logs.collect::<Result<Vec<_>, _>>()?;
    let writers = logs.iter().map(|log| {
        let record = Bytes::from(noise(workload.record_bytes));
        move || Ok(log.append(record.clone()).wait().map(drop)?)
    });
    let before = store.status().wait()?;
    let flush = || Ok(store.flush().wait()?);
    let sample = writers::run(writers.collect(), workload.record_bytes, workload.duration, flush)?;
    let after = store.status().wait()?;
    logs.iter().try_for_each(|log| log.delete().wait())?;
    flush()?;
    Ok(Sample { ssd: moved(after.ssd - before.ssd), hdd: moved(after.hdd - before.hdd), ..sample })
}

/// Makes a log of `entries`, whose times count from zero, and puts it on the HDDs.
pub fn fill(store: &Store, name: &str, entries: impl IntoIterator<Item = Bytes>) -> Result<Log> {
    let log = store.create_log(name).wait()?;
    let mut count = 0;
    for entry in entries {
        interrupt::check()?;
        store.ready().wait();
        drop(log.append(NewEntry::new(entry).times(TimeRange::at(Timestamp(count)))));
        count += 1;
    }
    store.flush().wait()?;
    ensure!(log.info().wait()?.end.0 == count as u64, "appends to {name} failed");
    Ok(log)
}

/// Entries of noise, `bytes` in all.
pub fn records(record_bytes: usize, bytes: usize) -> impl Iterator<Item = Bytes> {
    std::iter::repeat_n(noise(record_bytes).into(), bytes / record_bytes)
}

/// Reads all of a log, and says how many bytes that was.
pub fn scan(log: &Log) -> Result<u64> {
    let read = async {
        let (mut reader, mut bytes) = (log.read(..), 0);
        while let Some(entry) = reader.next().await? {
            bytes += black_box(entry).data.len() as u64;
        }
        Ok(bytes)
    };
    read.wait()
}
