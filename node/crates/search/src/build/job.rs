//! Reads a run of a log into one piece.

use std::{io, ops::Range};

use stripelog_engine::{Error, Log, Offset, TimeRange, Wait};
use stripelog_records::for_each_parsed;

use super::builder::Builder;
use crate::piece::Written;

pub struct Built {
    pub piece: Written,
    /// How many records like these would fill a builder.
    pub capacity: u64,
}

/// Indexes the entries at `offsets` that overlap `times`, or as many as make a load of `max_load`. A gap
/// at their end is covered whole, however long. Blocks.
pub fn index_log(
    builder: &mut Builder,
    log: &Log,
    offsets: Range<u64>,
    times: TimeRange,
    max_load: usize,
) -> io::Result<Built> {
    builder.clear();
    let Range { start: mut next, mut end } = offsets;
    let read_from = |start| log.read(Offset(start)..Offset(offsets.end)).times(times);
    let (mut reader, mut lost) = (read_from(next), 0);
    while next < end {
        match reader.next().wait() {
            Ok(Some(entry)) => {
                let wanted = next.max(entry.offset.0)..end.min(entry.end().0);
                next = wanted.end;
                // What this release cannot take apart, no search could show.
                let _ = for_each_parsed(&entry, wanted, |record| match builder.load() < max_load {
                    true => builder.add(record),
                    false => end = end.min(record.offset),
                });
            }
            Ok(None) => break,
            Err(Error::Trimmed { start: resume, .. })
            | Err(Error::Skipped { offsets: Range { end: resume, .. }, .. }) => {
                (next, end, reader) = (resume.0, end.max(resume.0), read_from(resume.0));
            }
            Err(Error::Lost { offsets: gone, .. }) if gone.end.0 > next => {
                lost += gone.end.0.min(end).saturating_sub(gone.start.0.max(next));
                (next, reader) = (gone.end.0, read_from(gone.end.0));
            }
            Err(error) => return Err(io::Error::other(error)),
        }
    }
    let load = builder.load().max(1);
    let mut piece = builder.write(offsets.start..end)?;
    piece.description.lost = lost;
    let capacity = u64::from(piece.description.docs) * max_load as u64 / load as u64;
    Ok(Built { piece, capacity })
}
