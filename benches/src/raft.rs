//! The peer: copies of raft-engine that each sync every batch, as replicas on separate disks would.
//!
//! It gets its best case. All the records in flight arrive as one ready-made batch, the copies write
//! in parallel, and their files are prefilled and recycled.

use std::{
    path::Path,
    sync::mpsc,
    time::{Duration, Instant},
};

use anyhow::Result;
use hdrhistogram::Histogram;
use protobuf::well_known_types::BytesValue;
use raft_engine::{Config, Engine, LogBatch, MessageExt, ReadableSize};
use stripelog::bench::Workload;
use tempfile::TempDir;

const FILE_BYTES: u64 = 128 << 20;
/// Old entries are dropped after this much, so that each file is written over before it must grow.
const COMPACT_AFTER_BYTES: u64 = 256 << 20;

/// A record whose first eight bytes are its index in its log.
struct Record;

impl MessageExt for Record {
    type Entry = BytesValue;

    fn index(record: &BytesValue) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|at| record.value[at]))
    }
}

struct Copy {
    engine: Engine,
    records: Vec<BytesValue>,
    batch: LogBatch,
    logs: u64,
    written_records: u64,
    uncompacted_bytes: u64,
}

impl Copy {
    fn new(folder: &Path, workload: Workload) -> Result<Self> {
        let engine = Engine::open(Config {
            dir: folder.to_string_lossy().into_owned(),
            batch_compression_threshold: ReadableSize(0),
            target_file_size: ReadableSize(FILE_BYTES),
            purge_threshold: ReadableSize(8 * FILE_BYTES),
            enable_log_recycle: true,
            prefill_for_recycle: true,
            prefill_limit: Some(ReadableSize(5 * FILE_BYTES)),
            ..Config::default()
        })?;
        let record_bytes = workload.record_bytes.max(size_of::<u64>());
        let noise = crate::noise(record_bytes * workload.in_flight);
        let record = |bytes: &[u8]| BytesValue { value: bytes.to_vec(), ..BytesValue::default() };
        Ok(Self {
            engine,
            records: noise.chunks(record_bytes).map(record).collect(),
            batch: LogBatch::with_capacity(workload.in_flight),
            logs: workload.logs as u64,
            written_records: 0,
            uncompacted_bytes: 0,
        })
    }

    fn write_batch(&mut self) -> Result<()> {
        for record in &mut self.records {
            let (log, index) =
                (self.written_records % self.logs, self.written_records / self.logs + 1);
            record.value[..size_of::<u64>()].copy_from_slice(&index.to_le_bytes());
            self.batch.add_entries::<Record>(log, std::slice::from_ref(record))?;
            self.written_records += 1;
        }
        self.uncompacted_bytes += self.engine.write(&mut self.batch, true)? as u64;
        if self.uncompacted_bytes >= COMPACT_AFTER_BYTES {
            self.uncompacted_bytes = 0;
            for log in 0..self.logs {
                let next = self.engine.last_index(log).unwrap_or(0) + 1;
                self.engine.compact_to(log, next);
            }
            self.engine.purge_expired_files()?;
        }
        Ok(())
    }
}

/// Copies that are ready to be measured.
pub struct Replicas {
    copies: Vec<Copy>,
    workload: Workload,
    _folder: TempDir,
}

impl Replicas {
    /// Makes `count` copies in a new folder within `parent`.
    pub fn new(parent: &Path, count: usize, workload: Workload) -> Result<Self> {
        let folder = TempDir::new_in(parent)?;
        let copies =
            (0..count).map(|copy| Copy::new(&folder.path().join(copy.to_string()), workload));
        Ok(Self { copies: copies.collect::<Result<_>>()?, workload, _folder: folder })
    }

    /// Gives the user's bytes, the time, and the microseconds until all copies had each batch.
    pub fn run(&mut self) -> Result<(u64, Duration, Histogram<u64>)> {
        let Workload { record_bytes, in_flight, duration, .. } = self.workload;
        let (first, others) = self.copies.split_first_mut().expect("at least one copy");
        let mut latencies = Histogram::new(3)?;
        let start = Instant::now();
        std::thread::scope(|scope| {
            let (done, all_done) = mpsc::channel();
            let starters = others.iter_mut().map(|copy| {
                let ((go, told), done) = (mpsc::channel::<()>(), done.clone());
                scope.spawn(move || {
                    told.iter().try_for_each(|()| done.send(copy.write_batch())).is_ok()
                });
                go
            });
            let starters: Vec<_> = starters.collect();
            while start.elapsed() < duration {
                let sent = Instant::now();
                starters.iter().try_for_each(|go| go.send(()))?;
                first.write_batch()?;
                all_done.iter().take(starters.len()).collect::<Result<()>>()?;
                latencies.record(sent.elapsed().as_micros() as u64)?;
            }
            anyhow::Ok(())
        })?;
        Ok((latencies.len() * (record_bytes * in_flight) as u64, start.elapsed(), latencies))
    }
}
