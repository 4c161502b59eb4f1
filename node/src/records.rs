//! How records lie in an entry. The engine keeps only the tag that says which way.

use std::ops::Range;

use anyhow::{Result, bail};
use stripelog_engine::{Bytes, Entry, NewEntry};

/// The bytes are one record. The library writes this unless it is told otherwise.
const OPAQUE: u8 = 0;
/// Each record is followed by a line feed, and has none within it.
const LINES: u8 = 1;

/// An entry, and how many records it holds.
pub struct Batch {
    pub entry: NewEntry,
    pub records: u32,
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

/// The records of `entry` at `offsets`, which lie within it, as lines: print both parts.
pub fn as_lines(entry: &Entry, offsets: Range<u64>) -> Result<[&[u8]; 2]> {
    match entry.tag {
        OPAQUE if entry.records == 1 => return Ok([&entry.data, b"\n"]),
        LINES => {
            let start_of = |offset: u64| match (offset - entry.offset.0).checked_sub(1) {
                None => Some(0),
                Some(_) if offset == entry.end().0 => Some(entry.data.len()),
                Some(before) => {
                    Some(memchr::memchr_iter(b'\n', &entry.data).nth(before as usize)? + 1)
                }
            };
            if let (Some(start), Some(end)) = (start_of(offsets.start), start_of(offsets.end)) {
                return Ok([&entry.data[start..end], b""]);
            }
        }
        _ => {}
    }
    bail!(
        "the entry at offset {} holds {} records in format {}, which this release cannot print; \
         read it with the program that wrote it, or go on with --from {}",
        entry.offset,
        entry.records,
        entry.tag,
        entry.end(),
    )
}
