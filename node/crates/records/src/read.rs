//! Takes the records out of an entry of any format.

use std::ops::Range;

use stripelog_engine::{Entry, Timestamp};

use crate::tag::{LINES, OPAQUE};

/// One record, whichever way it came in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// Its place in the log.
    pub offset: u64,
    /// Its own time, or else when it arrived.
    pub time: Timestamp,
    /// What pinned it to its partition.
    pub key: Option<&'a [u8]>,
    /// Its text, bytes or JSON. Only a Kafka record can have none.
    pub value: Option<&'a [u8]>,
}

/// An entry that a program wrote in a format of its own, or that is not what its tag says.
#[derive(Debug, thiserror::Error)]
#[error(
    "the entry at offset {} holds {} records in format {tag}, which this release cannot print; \
     read it with the program that wrote it",
    offsets.start, offsets.end - offsets.start
)]
pub struct Unreadable {
    /// All of the entry's.
    pub offsets: Range<u64>,
    tag: u8,
}

impl Unreadable {
    fn of(entry: &Entry) -> Self {
        Self { offsets: entry.offset.0..entry.end().0, tag: entry.tag }
    }
}

/// Visits the records of `entry` at `offsets`, which lie within it.
pub fn for_each(
    entry: &Entry,
    offsets: Range<u64>,
    mut visit: impl FnMut(Record<'_>),
) -> Result<(), Unreadable> {
    let [lines, _] = as_lines(entry, offsets.clone())?;
    let mut visit = |offset, value| {
        visit(Record { offset, time: entry.times.min, key: None, value: Some(value) })
    };
    if entry.tag == OPAQUE {
        offsets.for_each(|offset| visit(offset, lines));
        return Ok(());
    }
    let mut start = 0;
    for (offset, end) in offsets.zip(memchr::memchr_iter(b'\n', lines)) {
        visit(offset, &lines[start..end]);
        start = end + 1;
    }
    Ok(())
}

/// The records of `entry` at `offsets`, which lie within it, as lines: print both parts.
pub fn as_lines(entry: &Entry, offsets: Range<u64>) -> Result<[&[u8]; 2], Unreadable> {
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
    Err(Unreadable::of(entry))
}
