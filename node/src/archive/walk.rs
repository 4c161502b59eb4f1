//! Reads all that a log still has, past its gaps and losses.

use std::ops::Range;

use stripelog_engine::{Entry, Error, Log, Offset, Reader, Result, Wait};

pub struct Walk {
    log: Log,
    end: Offset,
    reader: Option<Reader>,
    /// What could not be read so far.
    pub lost: Vec<Range<Offset>>,
}

impl Walk {
    pub fn new(log: &Log, offsets: Range<Offset>) -> Self {
        let reader = (!offsets.is_empty()).then(|| log.read(offsets.clone()));
        Self { log: log.clone(), end: offsets.end, reader, lost: Vec::new() }
    }

    pub fn next(&mut self) -> Result<Option<Entry>> {
        loop {
            let Some(reader) = &mut self.reader else { return Ok(None) };
            if let Some(entry) = reader.next_fetched() {
                return Ok(Some(entry));
            }
            let from = match reader.next().wait() {
                // Retention goes on meanwhile.
                Err(Error::Trimmed { start, .. }) => start,
                Err(Error::Skipped { offsets, .. }) => offsets.end,
                Err(Error::Lost { offsets, .. }) => {
                    match self.lost.last_mut() {
                        Some(last) if last.end == offsets.start => last.end = offsets.end,
                        _ => self.lost.push(offsets.clone()),
                    }
                    offsets.end
                }
                outcome => return outcome,
            };
            self.reader = (from < self.end).then(|| self.log.read(from..self.end));
        }
    }
}
