//! Records on their way into a log.

use stripelog_engine::{Bytes, NewEntry};

use crate::{
    frame,
    tag::{LINES, OPAQUE, ZSTD_LINES},
};

/// Compressed lines are cut at the first line end past this, since to fetch one is to inflate all.
const COMPRESSED_LINES_BYTES: usize = 64 << 10;

/// An entry, and how many records it holds.
pub struct Batch {
    /// What to append.
    pub entry: NewEntry,
    /// How many offsets it takes.
    pub records: u32,
    /// The length of the input that it stands for.
    pub bytes: usize,
}

impl Batch {
    /// Whole lines, each with its line feed.
    pub fn of_lines(lines: Bytes) -> Self {
        let records = memchr::memchr_iter(b'\n', &lines).count() as u32;
        Self {
            bytes: lines.len(),
            records,
            entry: NewEntry::new(lines).records(records).tag(LINES),
        }
    }

    /// As [`Batch::of_lines`], in small entries that are compressed wherever that saves space.
    pub fn of_lines_compressed(mut lines: Bytes) -> Vec<Self> {
        let mut batches = Vec::new();
        while !lines.is_empty() {
            let beyond = lines.get(COMPRESSED_LINES_BYTES..).unwrap_or_default();
            let end = memchr::memchr(b'\n', beyond).map(|at| COMPRESSED_LINES_BYTES + at + 1);
            let piece = lines.split_to(end.unwrap_or(lines.len()));
            let frame = frame::compress(&piece);
            let mut batch = Self::of_lines(piece);
            if let Some(frame) = frame {
                let data = Bytes::copy_from_slice(&frame);
                batch.entry = NewEntry::new(data).records(batch.records).tag(ZSTD_LINES);
            }
            batches.push(batch);
        }
        batches
    }

    /// One line without its line feed, so that it can be as long as an entry.
    pub fn of_one(line: Bytes) -> Self {
        Self { bytes: line.len(), records: 1, entry: NewEntry::new(line).tag(OPAQUE) }
    }
}
