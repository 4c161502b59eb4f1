//! Records on their way into a log.

use stripelog_engine::{Bytes, NewEntry};

use crate::tag::{LINES, OPAQUE};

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

    /// One line without its line feed, so that it can be as long as an entry.
    pub fn of_one(line: Bytes) -> Self {
        Self { bytes: line.len(), records: 1, entry: NewEntry::new(line).tag(OPAQUE) }
    }
}
