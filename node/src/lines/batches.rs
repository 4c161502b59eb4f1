//! Cuts a stream into entries of whole lines. It never waits for more while it holds a whole line.

use std::io::{ErrorKind, Read};

use anyhow::Result;
use memchr::{memchr, memrchr};
use stripelog_engine::Bytes;

use super::{
    MAX_LINE_BYTES,
    pool::{BUFFER_BYTES, Pool},
    too_long,
};
use crate::records::Batch;

/// The engine counts an entry by its length, so a shorter one must not pin a whole buffer.
const LEND_FROM_BYTES: usize = BUFFER_BYTES / 8 * 7;

pub struct Batches<R> {
    source: R,
    pool: Pool,
    buffer: Vec<u8>,
    filled: usize,
    /// How much of what is filled is known to have no line feed.
    searched: usize,
    /// A terminal can give more after an end of file.
    has_ended: bool,
    lines: u64,
}

impl<R: Read> Batches<R> {
    pub fn new(source: R) -> Self {
        let pool = Pool::new();
        Self {
            source,
            buffer: pool.take(),
            pool,
            filled: 0,
            searched: 0,
            has_ended: false,
            lines: 0,
        }
    }

    /// The next lines, or `None` at the end. The end of the stream ends its last line.
    pub fn next(&mut self) -> Result<Option<Batch>> {
        let batch = loop {
            if let Some(last) = memrchr(b'\n', &self.buffer[self.searched..self.filled]) {
                break Batch::of_lines(self.take(self.searched + last + 1));
            }
            self.searched = self.filled;
            if self.filled == BUFFER_BYTES {
                break Batch::of_one(self.long_line()?);
            }
            if !self.read_more()? {
                match self.filled {
                    0 => return Ok(None),
                    filled => break Batch::of_one(self.take(filled)),
                }
            }
        };
        self.lines += u64::from(batch.records);
        Ok(Some(batch))
    }

    fn read_more(&mut self) -> Result<bool> {
        while !self.has_ended {
            match self.source.read(&mut self.buffer[self.filled..]) {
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

    fn take(&mut self, bytes: usize) -> Bytes {
        if bytes < LEND_FROM_BYTES {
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
        let mut batches = Batches::new(source);
        std::iter::from_fn(|| batches.next().unwrap()).map(|batch| batch.entry).collect()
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
}
