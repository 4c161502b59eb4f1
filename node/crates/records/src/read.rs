//! Takes the records out of an entry of any format.

use std::ops::Range;

use stripelog_engine::Entry;

use crate::{
    Content, Parsed, Record, compact, frame,
    json::{self, Token},
    kafka,
    tag::{COMPACT, KAFKA, LINES, OPAQUE, ZSTD_LINES},
};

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
    pub(crate) fn of(entry: &Entry) -> Self {
        Self { offsets: entry.offset.0..entry.end().0, tag: entry.tag }
    }
}

/// Visits the records of `entry` at `offsets`, which lie within it. Structured ones come as JSON.
pub fn for_each(
    entry: &Entry,
    offsets: Range<u64>,
    visit: impl FnMut(Record<'_>),
) -> Result<(), Unreadable> {
    for_each_wanted(entry, offsets, |_| true, visit)
}

/// As [`for_each`], for `offsets` in ascending order.
pub fn for_each_at(
    entry: &Entry,
    offsets: &[u64],
    visit: impl FnMut(Record<'_>),
) -> Result<(), Unreadable> {
    let (Some(first), Some(last)) = (offsets.first(), offsets.last()) else { return Ok(()) };
    for_each_wanted(entry, *first..last + 1, |it| offsets.binary_search(&it).is_ok(), visit)
}

/// As [`for_each`], with fields for each record that is structured or is the text of a JSON object.
pub fn for_each_parsed(
    entry: &Entry,
    offsets: Range<u64>,
    mut visit: impl FnMut(Parsed<'_>),
) -> Result<(), Unreadable> {
    let mut spare = Vec::new();
    walk(entry, offsets, |Record { offset, time, key, value }, stored| {
        let (text, mut scanned) = (value.unwrap_or_default(), emptied(std::mem::take(&mut spare)));
        let content = match stored {
            Some(tokens) => Content::Fields(tokens),
            None if json::scan_object(text, &mut scanned).is_ok() => Content::Fields(&scanned),
            None => Content::Text(text),
        };
        visit(Parsed { offset, time, key, content });
        spare = emptied(scanned);
    })
}

/// The same memory, for tokens that borrow from elsewhere.
fn emptied<'new>(tokens: Vec<Token<'_>>) -> Vec<Token<'new>> {
    tokens.into_iter().map_while(|_| None).collect()
}

/// The records of `entry` at `offsets`, which lie within it, as lines: print both parts. They lie in
/// `scratch` unless the entry holds them as they are.
pub fn as_lines<'a>(
    entry: &'a Entry,
    offsets: Range<u64>,
    scratch: &'a mut Vec<u8>,
) -> Result<[&'a [u8]; 2], Unreadable> {
    match entry.tag {
        OPAQUE if entry.records == 1 => Ok([&entry.data, b"\n"]),
        LINES | ZSTD_LINES => {
            Ok([stored_lines(entry, offsets, scratch).ok_or_else(|| Unreadable::of(entry))?, b""])
        }
        _ => {
            scratch.clear();
            walk(entry, offsets, |record, tokens| {
                scratch.extend_from_slice(record.value.unwrap_or_default());
                json::write(tokens.unwrap_or_default(), scratch);
                scratch.push(b'\n');
            })?;
            Ok([scratch, b""])
        }
    }
}

fn for_each_wanted(
    entry: &Entry,
    offsets: Range<u64>,
    is_wanted: impl Fn(u64) -> bool,
    mut visit: impl FnMut(Record<'_>),
) -> Result<(), Unreadable> {
    let mut text = Vec::new();
    walk(entry, offsets, |record, tokens| match tokens {
        _ if !is_wanted(record.offset) => {}
        None => visit(record),
        Some(tokens) => {
            text.clear();
            json::write(tokens, &mut text);
            visit(Record { value: Some(&text), ..record });
        }
    })
}

/// Visits records as they are stored: a structured one has tokens in place of a value.
fn walk(
    entry: &Entry,
    offsets: Range<u64>,
    mut visit: impl FnMut(Record<'_>, Option<&[Token<'_>]>),
) -> Result<(), Unreadable> {
    let bare = Record { offset: entry.offset.0, time: entry.times.min, key: None, value: None };
    let walked = match entry.tag {
        OPAQUE => (entry.records == 1).then(|| {
            offsets.for_each(|_| visit(Record { value: Some(&entry.data), ..bare }, None));
        }),
        LINES | ZSTD_LINES => stored_lines(entry, offsets.clone(), &mut Vec::new()).map(|lines| {
            let mut start = 0;
            for (offset, end) in offsets.zip(memchr::memchr_iter(b'\n', lines)) {
                visit(Record { offset, value: Some(&lines[start..end]), ..bare }, None);
                start = end + 1;
            }
        }),
        KAFKA => kafka::for_each(entry, offsets, |record| visit(record, None)).ok(),
        COMPACT => compact::for_each(entry, offsets, |Parsed { offset, time, key, content }| {
            let record = Record { offset, time, key, value: None };
            match content {
                Content::Text(text) => visit(Record { value: Some(text), ..record }, None),
                Content::Fields(tokens) => visit(record, Some(tokens)),
            }
        }),
        _ => None,
    };
    walked.ok_or_else(|| Unreadable::of(entry))
}

fn stored_lines<'a>(
    entry: &'a Entry,
    offsets: Range<u64>,
    scratch: &'a mut Vec<u8>,
) -> Option<&'a [u8]> {
    let lines = match entry.tag {
        ZSTD_LINES => frame::expand(&entry.data, scratch).map(|()| &scratch[..])?,
        _ => &entry.data,
    };
    let start_of = |offset: u64| match offset.checked_sub(entry.offset.0)?.checked_sub(1) {
        None => Some(0),
        Some(_) if offset == entry.end().0 => Some(lines.len()),
        Some(before) => Some(memchr::memchr_iter(b'\n', lines).nth(before as usize)? + 1),
    };
    lines.get(start_of(offsets.start)?..start_of(offsets.end)?)
}
