//! Turns a range of a log into lines, in a way that another opening of the store can continue.

use std::{
    ops::Bound,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use stripelog_engine::{Entry, Error, Log, Offset, TimeRange, Timestamp};
use stripelog_records::Unreadable;

use super::{Part, Sink};
use crate::units;

/// Shorter entries are gathered up to this length; longer ones are sent without a copy.
const GATHER_BYTES: usize = 128 << 10;
/// How long to spend on finding where a loss or a gap ends.
const PROBING: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Selection {
    /// Microseconds since the Unix epoch, both included.
    pub since: Option<i64>,
    pub until: Option<i64>,
    pub follows: bool,
    pub cursor: Cursor,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Cursor {
    /// `None` is the log's start.
    pub next: Option<u64>,
    /// Unless it follows, where the log ended when the read began.
    pub end: Option<u64>,
    /// How many more records are wanted.
    pub count: Option<u64>,
    /// When the record before `next` arrived, if it was sent.
    last_arrival: Option<i64>,
}

impl Cursor {
    pub fn new(from: Option<u64>, count: Option<u64>) -> Self {
        Self { next: from, count, ..Self::default() }
    }

    /// Moves past the wanted records of `entry`, and gives them as lines in two parts.
    fn take<'a>(
        &mut self,
        entry: &'a Entry,
        start: u64,
        times: TimeRange,
        scratch: &'a mut Vec<u8>,
    ) -> Result<[&'a [u8]; 2], Unreadable> {
        let start = start.max(entry.offset.0);
        let (mut end, mut left) = (entry.end().0, self.count.unwrap_or(u64::MAX));
        let lines = if times.min <= entry.times.min && entry.times.max <= times.max {
            end = end.min(start.saturating_add(left));
            left -= end - start;
            stripelog_records::as_lines(entry, start..end, scratch)?
        } else {
            scratch.clear();
            stripelog_records::for_each(entry, start..end, |record| {
                if left > 0 && times.overlaps(TimeRange::at(record.time)) {
                    scratch.extend_from_slice(record.value.unwrap_or_default());
                    scratch.push(b'\n');
                    left -= 1;
                    end = if left == 0 { record.offset + 1 } else { end };
                }
            })?;
            [scratch, &b""[..]]
        };
        self.count = self.count.map(|_| left);
        (self.next, self.last_arrival) = (Some(end), Some(entry.arrived.0));
        Ok(lines)
    }
}

impl Selection {
    pub(super) async fn send(mut self, log: &Log, sink: &mut Sink<'_>) -> Result<()> {
        self.check_same_log(log).await?;
        // The first reader finds the end by itself, and so learns if the log's tail was lost.
        let resumed_end = self.cursor.end.map(Offset);
        let end = resumed_end.map_or(Bound::Unbounded, Bound::Excluded);
        if !self.follows && self.cursor.end.is_none() {
            self.cursor.end = Some(log.info().await?.end.0);
        }
        let start = self.cursor.next.map_or(Bound::Unbounded, |at| Bound::Included(Offset(at)));
        let times = TimeRange {
            min: self.since.map_or(TimeRange::ALL.min, Timestamp),
            max: self.until.map_or(TimeRange::ALL.max, Timestamp),
        };
        let follows = self.follows;
        let read_from = |start| {
            let reader = log.read((start, end)).times(times);
            if follows { reader.follow() } else { reader }
        };
        let mut reader = read_from(start);

        let (mut gathered, mut scratch) = (Vec::new(), Vec::new());
        while self.cursor.count != Some(0) {
            let mut fetched = match reader.next().await {
                Ok(None) => break,
                Ok(entry) => entry,
                Err(Error::Skipped { log: name, mut offsets }) => {
                    offsets.end = end_of_run(log, offsets.end, Absence::Skipped).await;
                    let gap = units::offsets(&offsets);
                    sink(Part::Warning(format!("{name:?} has no records at {gap}")), &[])?;
                    (self.cursor.next, self.cursor.last_arrival) = (Some(offsets.end.0), None);
                    sink(Part::Records(self.cursor), &[])?;
                    reader = read_from(Bound::Included(offsets.end));
                    continue;
                }
                Err(error) => return Err(explain(log, error).await),
            };
            while let Some(entry) = fetched {
                let mut cursor = self.cursor;
                let start = reader.start().unwrap_or_default().0;
                let [lines, ending] =
                    cursor.take(&entry, start, times, &mut scratch).or_else(|error| {
                        let error = anyhow!("{error}, or go on with --from {}", entry.end());
                        sink(Part::Records(self.cursor), &[&gathered]).and(Err(error))
                    })?;
                // The reader may have found a later end than was noted above.
                cursor.end = cursor.end.map(|end| end.max(entry.end().0));
                self.cursor = cursor;
                fetched = reader.next_fetched().filter(|_| cursor.count != Some(0));
                let is_short = lines.len() < GATHER_BYTES;
                if is_short {
                    gathered.extend_from_slice(lines);
                    gathered.extend_from_slice(ending);
                }
                if !is_short || fetched.is_none() || gathered.len() >= GATHER_BYTES {
                    let pieces = [&gathered, lines, ending];
                    sink(Part::Records(cursor), &pieces[..if is_short { 1 } else { 3 }])?;
                    gathered.clear();
                }
            }
        }
        match resumed_end {
            Some(end) if self.cursor.count != Some(0) => check_tail(log, end).await,
            _ => Ok(()),
        }
    }

    /// Between two openings the log may have been deleted, and another made under its name.
    async fn check_same_log(&self, log: &Log) -> Result<()> {
        let Cursor { next: Some(next), last_arrival: Some(arrival), .. } = self.cursor else {
            return Ok(());
        };
        match log.read(Offset(next.saturating_sub(1))..Offset(next)).next().await {
            Ok(Some(entry)) if entry.arrived.0 == arrival => Ok(()),
            Ok(_) | Err(Error::PastEnd { .. }) => {
                bail!("{:?} was deleted and made again; read it from its start", log.name())
            }
            // If it matters, the read itself will meet it.
            Err(_) => Ok(()),
        }
    }
}

/// A read that stops at `end` never asks what follows, and so would not learn that it is lost.
async fn check_tail(log: &Log, end: Offset) -> Result<()> {
    match log.read(end..end + 1).next().await {
        Err(error @ (Error::TailLost { .. } | Error::Closed)) => Err(error.into()),
        // Anything else is about records that came after the read began.
        _ => Ok(()),
    }
}

/// Adds the next step to the engine's cause.
async fn explain(log: &Log, error: Error) -> anyhow::Error {
    match error {
        Error::Lost { log: name, offsets, cause } => {
            let end = end_of_run(log, offsets.end, Absence::Lost).await;
            let lost = Error::Lost { log: name, offsets: offsets.start..end, cause };
            match log.info().await {
                Ok(info) if info.end == end => {
                    anyhow!("{lost}; nothing follows them: see `stripelog status` for what to do")
                }
                _ => anyhow!("{lost}; see `stripelog status`, or go on with --from {end}"),
            }
        }
        Error::Trimmed { start, .. } => anyhow!("{error}; go on with --from {start}"),
        error => error.into(),
    }
}

#[derive(Clone, Copy)]
enum Absence {
    Lost,
    Skipped,
}

/// The engine names one chunk at a time, but a lost disk takes long runs of them.
async fn end_of_run(log: &Log, mut end: Offset, absence: Absence) -> Offset {
    let began = Instant::now();
    while began.elapsed() < PROBING {
        match (absence, log.read(end..end + 1).next().await) {
            (Absence::Lost, Err(Error::Lost { offsets, .. }))
            | (Absence::Skipped, Err(Error::Skipped { offsets, .. })) => end = offsets.end,
            _ => break,
        }
    }
    end
}
