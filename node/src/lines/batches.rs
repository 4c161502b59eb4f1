//! Cuts a stream into entries of whole lines. Unless it is a bulk load, it never waits for more
//! while it holds a whole line.

use std::io::{ErrorKind, Read};

use anyhow::Result;
use memchr::{memchr, memrchr};
use stripelog_engine::Bytes;

use super::{MAX_LINE_BYTES, pool::Pool, too_long};
use stripelog_records::Batch;

/// The length of the engine's chunks, and so the least that a read would fetch anyway.
const BUFFER_BYTES: usize = 256 << 10;
/// A file is a bulk load if it fills this many entries that bypass the WAL.
const BULK_FROM_ENTRIES: u64 = 8;
/// How far a bulk load reads ahead for a line's end. What it reads too much is copied.
const READ_AHEAD_BYTES: usize = 16 << 10;
/// The engine counts an entry by its length, so a shorter one must not pin a whole buffer.
const LEND_FROM_BYTES: usize = BUFFER_BYTES / 8 * 7;

pub struct Batches<R> {
    source: R,
    /// For a bulk load, the length that an entry should reach.
    bulk_bytes: Option<usize>,
    compresses: bool,
    pool: Pool,
    buffer: Vec<u8>,
    filled: usize,
    /// How much of what is filled is known to have no line feed that closes an entry.
    searched: usize,
    /// A terminal can give more after an end of file.
    has_ended: bool,
    lines: u64,
}

impl<R: Read> Batches<R> {
    /// A large regular file, of `file_bytes`, is cut into entries that skip the SSDs.
    pub fn new(source: R, file_bytes: Option<u64>, bypass_bytes: usize) -> Self {
        let is_bulk = file_bytes.is_some_and(|it| it / BULK_FROM_ENTRIES >= bypass_bytes as u64);
        let bulk_bytes = is_bulk.then(|| bypass_bytes.clamp(BUFFER_BYTES, MAX_LINE_BYTES / 2));
        // A line that overruns twice the length is long enough alone. Unused pages cost nothing.
        let pool = Pool::new(bulk_bytes.map_or(BUFFER_BYTES, |bytes| 2 * bytes));
        Self {
            source,
            bulk_bytes,
            compresses: false,
            buffer: pool.take(),
            pool,
            filled: 0,
            searched: 0,
            has_ended: false,
            lines: 0,
        }
    }

    /// Compressed entries are too short to skip the SSDs, so there is no bulk load of them.
    pub fn compressed(source: R) -> Self {
        Self { compresses: true, ..Self::new(source, None, BUFFER_BYTES) }
    }

    /// The next lines, for one commit, or `None` at the end. The end of the stream ends its last line.
    pub fn next(&mut self) -> Result<Option<Vec<Batch>>> {
        let batches = loop {
            if let Some(feed) = self.closing_feed() {
                break self.take_lines(feed + 1);
            }
            self.searched = self.filled;
            let is_full = self.filled == self.buffer.len();
            if is_full || !self.read_more()? {
                break match memrchr(b'\n', &self.buffer[..self.filled]) {
                    Some(feed) => self.take_lines(feed + 1),
                    None if is_full => vec![Batch::of_one(self.long_line()?)],
                    None if self.filled == 0 => return Ok(None),
                    None => vec![Batch::of_one(self.take(self.filled))],
                };
            }
        };
        self.lines += batches.iter().map(|batch| u64::from(batch.records)).sum::<u64>();
        Ok(Some(batches))
    }

    /// The last line feed so far, or for a bulk load the first that makes the entry long enough.
    fn closing_feed(&self) -> Option<usize> {
        let from = self.searched.max(self.bulk_bytes.map_or(0, |bytes| bytes - 1));
        let unsearched = self.buffer.get(from..self.filled)?;
        let find = if self.bulk_bytes.is_some() { memchr } else { memrchr };
        Some(from + find(b'\n', unsearched)?)
    }

    fn read_more(&mut self) -> Result<bool> {
        let wanted = self.bulk_bytes.unwrap_or(BUFFER_BYTES).max(self.filled) + READ_AHEAD_BYTES;
        let end = wanted.min(self.buffer.len());
        while !self.has_ended {
            match self.source.read(&mut self.buffer[self.filled..end]) {
                Ok(0) => self.has_ended = true,
                Ok(bytes) => {
                    self.filled += bytes;
                    return Ok(true);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(false)
    }

    fn take_lines(&mut self, bytes: usize) -> Vec<Batch> {
        let lines = self.take(bytes);
        if self.compresses {
            Batch::of_lines_compressed(lines)
        } else {
            vec![Batch::of_lines(lines)]
        }
    }

    fn take(&mut self, bytes: usize) -> Bytes {
        if bytes < self.bulk_bytes.unwrap_or(LEND_FROM_BYTES) {
            let taken = Bytes::copy_from_slice(&self.buffer[..bytes]);
            self.discard(bytes);
            return taken;
        }
        let (mut next, rest) = (self.pool.take(), self.filled - bytes);
        next[..rest].copy_from_slice(&self.buffer[bytes..self.filled]);
        (self.filled, self.searched) = (rest, 0);
        self.pool.lend(std::mem::replace(&mut self.buffer, next)).slice(..bytes)
    }

    fn discard(&mut self, bytes: usize) {
        self.buffer.copy_within(bytes..self.filled, 0);
        (self.filled, self.searched) = (self.filled - bytes, 0);
    }

    fn long_line(&mut self) -> Result<Bytes> {
        // Pages that are never touched take no memory, and growing could hold two copies at once.
        let mut line = Vec::with_capacity(MAX_LINE_BYTES);
        loop {
            let feed = memchr(b'\n', &self.buffer[..self.filled]);
            let part = feed.unwrap_or(self.filled);
            if line.len() + part > MAX_LINE_BYTES {
                return Err(too_long(self.lines + 1));
            }
            line.extend_from_slice(&self.buffer[..part]);
            self.discard(part + usize::from(feed.is_some()));
            if feed.is_some() || !self.read_more()? {
                return Ok(line.into_boxed_slice().into());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use stripelog_engine::NewEntry;

    use super::*;

    fn entries(source: impl Read) -> Vec<NewEntry> {
        drain(Batches::new(source, None, BUFFER_BYTES))
    }

    fn drain(mut batches: Batches<impl Read>) -> Vec<NewEntry> {
        std::iter::from_fn(|| batches.next().unwrap()).flatten().map(|batch| batch.entry).collect()
    }

    fn lines(text: &str) -> NewEntry {
        Batch::of_lines(text.to_owned().into()).entry
    }

    #[test]
    fn whole_lines_leave_with_the_read_that_brought_them() {
        let source = b"a\n\nb".chain(&b"c"[..]).chain(&b"\r\nd"[..]);
        assert_eq!(entries(source), [lines("a\n\n"), lines("bc\r\n"), NewEntry::new("d")]);
    }

    #[test]
    fn a_line_may_end_anywhere_near_the_end_of_a_buffer() {
        for bytes in [BUFFER_BYTES, BUFFER_BYTES + 1, 2 * BUFFER_BYTES - 1, 2 * BUFFER_BYTES] {
            let line = "x".repeat(bytes);
            let expected = [lines("a\n"), NewEntry::new(line.clone()), lines("b\n")];
            assert!(entries(format!("a\n{line}\nb\n").as_bytes()) == expected, "{bytes}");
        }
        let fits = "x".repeat(BUFFER_BYTES - 1) + "\n";
        assert!(entries(format!("{fits}b\n").as_bytes()) == [lines(&fits), lines("b\n")]);
    }

    #[test]
    fn a_bulk_load_is_cut_at_the_first_line_end_that_bypasses_the_wal() {
        let line = |bytes: usize| "x".repeat(bytes - 1) + "\n";
        let exact = line(64).repeat(BUFFER_BYTES / 64);
        let over = line(BUFFER_BYTES - 1) + &line(BUFFER_BYTES);
        let long = "y".repeat(5 * BUFFER_BYTES);
        let text = format!("{exact}{over}a\n{long}\n{exact}b\nc");
        let batches = Batches::new(text.as_bytes(), Some(text.len() as u64), BUFFER_BYTES);
        let (long, last) = (NewEntry::new(long), NewEntry::new("c"));
        let expected =
            [lines(&exact), lines(&over), lines("a\n"), long, lines(&exact), lines("b\n"), last];
        assert!(drain(batches) == expected);
    }
}
