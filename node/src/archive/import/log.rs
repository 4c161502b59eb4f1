//! Compares a log's body with what the store has of it, and appends the rest.

use anyhow::{Result, ensure};
use stripelog_engine::{Entry, Log, Offset, Wait};

use super::{batch::Batches, clash};
use crate::{
    archive::{
        record::{LogHead, MALFORMED},
        walk::Walk,
    },
    units,
};

pub struct LogCopy<'a> {
    log: Log,
    head: &'a LogHead,
    /// How far the body has come.
    position: Offset,
    /// Where the store's log will end, with the changes made so far.
    end: Offset,
    /// What it had at the outset.
    old: Walk,
    /// Its start, when that was last looked at.
    start: Offset,
    kinship: Kinship,
    needs_trim: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kinship {
    /// It has no records, and nothing has been done to it yet.
    Empty,
    /// It has records, none of which has been found in the archive yet.
    Unproven,
    Copy,
}

impl<'a> LogCopy<'a> {
    pub fn new(log: Log, head: &'a LogHead) -> Result<Self> {
        let info = log.info().wait()?;
        let kinship = if clash::has_records(&log)? { Kinship::Unproven } else { Kinship::Empty };
        let old = Walk::new(&log, Offset(head.start).clamp(info.start, info.end)..info.end);
        Ok(Self {
            log,
            head,
            position: Offset(0),
            end: info.end,
            old,
            start: info.start,
            kinship,
            needs_trim: false,
        })
    }

    pub fn entries(&mut self, entries: &[Entry], batches: &mut Batches<'_>) -> Result<()> {
        let Some((first, last)) = entries.first().zip(entries.last()) else { return Ok(()) };
        self.pass(first.offset)?;
        self.pass(last.end())?;
        let (old, new) = entries.split_at(entries.partition_point(|it| it.offset < self.end));
        old.iter().try_for_each(|entry| self.compare(entry))?;
        if let Some(first) = new.first() {
            self.reach(first.offset, batches)?;
            batches.copy(&self.log, new);
            self.end = last.end();
        }
        self.conclude(batches)
    }

    pub fn seal(&mut self, end: u64, batches: &mut Batches<'_>) -> Result<()> {
        self.pass(Offset(end))?;
        if end >= self.end.0 {
            self.reach(Offset(end), batches)?;
            batches.wait_for_sent()?;
            batches.add(0, |commit| commit.seal(&self.log));
        }
        self.conclude(batches)
    }

    /// Gives a warning if the store lacks what the archive has.
    pub fn finish(mut self, batches: &mut Batches<'_>) -> Result<Option<String>> {
        self.reach(Offset(self.head.end), batches)?;
        let trimmed = Offset(self.head.start)..self.start.min(Offset(self.head.end));
        self.conclude(batches)?;
        Ok((!trimmed.is_empty()).then(|| {
            format!(
                "the store has trimmed {} of {:?}, and they stay so; to restore them, import into \
                 a new store",
                units::offsets(&trimmed),
                self.head.name,
            )
        }))
    }

    fn pass(&mut self, offset: Offset) -> Result<()> {
        ensure!((self.position..=Offset(self.head.end)).contains(&offset), MALFORMED);
        self.position = offset;
        Ok(())
    }

    fn compare(&mut self, entry: &Entry) -> Result<()> {
        if entry.end() <= self.start {
            return Ok(());
        }
        // The store may have records where the archive has a gap.
        let old = loop {
            match self.old.next()? {
                Some(old) if old.end() <= entry.offset => {}
                old => break old,
            }
        };
        if old.as_ref() == Some(entry) {
            self.kinship = Kinship::Copy;
            return Ok(());
        }
        // Its retention may have taken the entry meanwhile.
        let info = self.log.info().wait()?;
        (self.start, self.old) = (info.start, Walk::new(&self.log, info.start..self.end));
        self.ensure_same(entry.end() <= self.start)
    }

    /// Moves the log's end up to `offset`.
    fn reach(&mut self, offset: Offset, batches: &mut Batches<'_>) -> Result<()> {
        self.ensure_same(self.kinship != Kinship::Unproven)?;
        let start = Offset(self.head.start);
        if self.kinship == Kinship::Empty {
            self.needs_trim = start.0 > 0;
        } else if offset > self.end {
            // If entries ahead of it failed, a skip would hide that they are missing.
            batches.wait_for_sent()?;
        }
        self.kinship = Kinship::Copy;
        if offset > self.end {
            batches.add(0, |commit| commit.skip_to(&self.log, offset));
            self.end = offset;
        }
        Ok(())
    }

    /// The trim goes in the commit that begins the log, so that a second run need not look for it.
    fn conclude(&mut self, batches: &mut Batches<'_>) -> Result<()> {
        if std::mem::take(&mut self.needs_trim) {
            let start = Offset(self.head.start).min(self.end);
            batches.add(0, |commit| commit.trim(&self.log, start));
        }
        batches.send_if_due()
    }

    fn ensure_same(&self, is_same: bool) -> Result<()> {
        ensure!(is_same, clash::describe(&[clash::log(&self.head.name)]));
        Ok(())
    }
}
