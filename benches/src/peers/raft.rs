//! raft-engine, with prefilled and recycled files, and without compression.

use std::{
    path::Path,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use anyhow::Result;
use protobuf::well_known_types::BytesValue;
use raft_engine::{Command, Config, Engine, LogBatch, MessageExt, ReadableSize};

use super::{Places, Replica, Writer};

const FILE_BYTES: u64 = 64 << 20;
/// Old entries are dropped after this much, so that files are written over and never grow.
const COMPACT_AFTER_BYTES: u64 = 2 * FILE_BYTES;
/// What a copy takes on its disk.
pub const PREFILLED_BYTES: u64 = 5 * FILE_BYTES;

/// A record whose first eight bytes are its index in its log.
struct Record;

impl MessageExt for Record {
    type Entry = BytesValue;

    fn index(record: &BytesValue) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|at| record.value[at]))
    }
}

struct Raft {
    engine: Engine,
    written_bytes: AtomicU64,
}

/// Opens a copy.
pub fn open(folder: &Path) -> Result<Box<dyn Replica>> {
    let engine = Engine::open(Config {
        dir: folder.to_string_lossy().into_owned(),
        batch_compression_threshold: ReadableSize(0),
        target_file_size: ReadableSize(FILE_BYTES),
        purge_threshold: ReadableSize(2 * PREFILLED_BYTES),
        enable_log_recycle: true,
        prefill_for_recycle: true,
        prefill_limit: Some(ReadableSize(PREFILLED_BYTES)),
        ..Config::default()
    })?;
    Ok(Box::new(Raft { engine, written_bytes: AtomicU64::new(0) }))
}

impl Raft {
    /// Gives each log a command, and recycles the files that this empties.
    fn purge(&self, command: impl Fn(u64) -> Command) -> Result<()> {
        let mut batch = LogBatch::default();
        self.engine.raft_groups().into_iter().for_each(|log| batch.add_command(log, command(log)));
        self.engine.write(&mut batch, false)?;
        self.engine.purge_expired_files()?;
        Ok(())
    }
}

impl Replica for Raft {
    fn writer(&self, records: Vec<Vec<u8>>, mut places: Places) -> Writer<'_> {
        let record = |mut value: Vec<u8>| {
            value.resize(value.len().max(size_of::<u64>()), 0);
            BytesValue { value, ..BytesValue::default() }
        };
        let mut records: Vec<_> = records.into_iter().map(record).collect();
        let mut batch = LogBatch::with_capacity(records.len());
        Box::new(move || {
            for record in &mut records {
                let (log, index) = places.take();
                record.value[..size_of::<u64>()].copy_from_slice(&index.to_le_bytes());
                batch.add_entries::<Record>(log, std::slice::from_ref(record))?;
            }
            let bytes = self.engine.write(&mut batch, true)? as u64;
            let before = self.written_bytes.fetch_add(bytes, Relaxed);
            if before % COMPACT_AFTER_BYTES + bytes >= COMPACT_AFTER_BYTES {
                let end = |log| self.engine.last_index(log).map_or(0, |last| last + 1);
                self.purge(|log| Command::Compact { index: end(log) })?;
            }
            Ok(())
        })
    }

    fn rest(&self) -> Result<()> {
        self.purge(|_| Command::Clean)
    }
}
