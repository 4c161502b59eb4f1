//! RocksDB as a log: a recycled WAL, no compression, and old tables dropped instead of compacted.

use std::path::Path;

use anyhow::Result;
use rocksdb::{
    DB, DBCompactionStyle, DBCompressionType, FifoCompactOptions, Options, WriteBatch, WriteOptions,
};

use super::{Places, Replica, Writer};

const KEPT_BYTES: u64 = 512 << 20;
const MEMTABLES: usize = 4;
/// More than a record's key and lengths take in a batch.
const OVERHEAD_BYTES: usize = 32;

/// Opens a copy that keeps records in its tables.
pub fn open_plain(folder: &Path) -> Result<Box<dyn Replica>> {
    open(folder, false)
}

/// Opens a copy that keeps records in blob files.
pub fn open_with_blobs(folder: &Path) -> Result<Box<dyn Replica>> {
    open(folder, true)
}

fn open(folder: &Path, has_blobs: bool) -> Result<Box<dyn Replica>> {
    let mut fifo = FifoCompactOptions::default();
    fifo.set_max_table_files_size(KEPT_BYTES);
    let mut options = Options::default();
    options.create_if_missing(true);
    options.set_compression_type(DBCompressionType::None);
    options.set_compaction_style(DBCompactionStyle::Fifo);
    options.set_fifo_compaction_options(&fifo);
    options.set_max_write_buffer_number(MEMTABLES as i32);
    options.set_recycle_log_file_num(MEMTABLES);
    options.set_enable_pipelined_write(true);
    options.set_enable_blob_files(has_blobs);
    Ok(Box::new(DB::open(&options, folder)?))
}

impl Replica for DB {
    fn writer(&self, records: Vec<Vec<u8>>, mut places: Places) -> Writer<'_> {
        let mut synced = WriteOptions::default();
        synced.set_sync(true);
        let batch_bytes = records.iter().map(|record| record.len() + OVERHEAD_BYTES).sum();
        Box::new(move || {
            let mut batch = WriteBatch::with_capacity_bytes(batch_bytes);
            for record in &records {
                let (log, index) = places.take();
                batch.put([log.to_be_bytes(), index.to_be_bytes()].as_flattened(), record);
            }
            Ok(self.write_opt(batch, &synced)?)
        })
    }

    fn rest(&self) -> Result<()> {
        Ok(self.flush()?)
    }
}
