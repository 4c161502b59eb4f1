//! Keeps the newest matches of all pieces, and counts the rest if asked to.

use std::{cmp::Reverse, collections::BinaryHeap, io};

use stripelog_engine::{TimeRange, Timestamp};

use super::{docs::Docs, histogram::Buckets, matching::Matcher, patience::Patience};
use crate::{
    Cursor, Histogram, Request,
    limits::MAX_PAGE_HITS,
    piece::{BLOCK_DOCS, Piece, Reader},
    query::Query,
};

pub struct Found {
    /// The places of a page of hits, newest first.
    pub places: Vec<Cursor>,
    pub has_more: bool,
    pub total: Option<u64>,
    pub histogram: Option<Histogram>,
}

pub struct Gatherer {
    query: Query,
    patience: Patience,
    since: i64,
    until: i64,
    page: Option<Cursor>,
    count: usize,
    /// One more than a page, to know whether another follows.
    newest: BinaryHeap<Reverse<Cursor>>,
    total: Option<u64>,
    buckets: Option<Buckets>,
}

impl Gatherer {
    pub fn new(query: Query, request: &Request, patience: Patience) -> Self {
        let mut buckets = request.histogram.map(Buckets::new);
        if let Some(buckets) = &mut buckets {
            request.since.into_iter().chain(request.until).for_each(|time| buckets.add(time, 0));
        }
        Self {
            query,
            patience,
            since: request.since.unwrap_or(i64::MIN),
            until: request.until.unwrap_or(i64::MAX),
            page: request.page,
            count: request.count.min(MAX_PAGE_HITS),
            newest: BinaryHeap::new(),
            total: request.total.then_some(0),
            buckets,
        }
    }

    /// The times of the records that can still change the answer.
    pub fn times(&self) -> TimeRange {
        let (mut min, mut max) = (self.since, self.until);
        if !self.counts() {
            let last = self.newest.peek().filter(|_| self.newest.len() > self.count);
            min = last.map_or(min, |last| last.0.time);
            max = self.page.map_or(max, |page| page.time.min(max));
        }
        TimeRange { min: Timestamp(min), max: Timestamp(max) }
    }

    /// No match in the piece comes after this. Add pieces from the greatest down, and most are never read.
    pub fn bound(&self, partition: u32, piece: &Piece) -> Option<Cursor> {
        let time = piece.description.newest_within(self.since, self.until)?;
        Some(Cursor { time, offset: piece.description.end, partition })
    }

    fn counts(&self) -> bool {
        self.total.is_some() || self.buckets.is_some()
    }

    /// Whether records from the time `oldest` up to `bound` can be on the page.
    fn could_show(&self, oldest: i64, bound: Cursor) -> bool {
        self.page.is_none_or(|page| oldest <= page.time)
            && (self.newest.len() <= self.count
                || self.newest.peek().is_some_and(|it| it.0 < bound))
    }

    /// Searches a piece of a partition whose records before `start` are trimmed.
    pub fn add(&mut self, partition: u32, start: u64, piece: &Piece) -> io::Result<()> {
        let description = &piece.description;
        let Some(bound) = self.bound(partition, piece) else { return Ok(()) };
        let oldest = description.spans.first().map_or(i64::MIN, |span| span.min);
        if description.end <= start || !(self.counts() || self.could_show(oldest, bound)) {
            return Ok(());
        }
        let reader = piece.open()?;
        let first_doc = if start > description.start { reader.docs_before(start)? } else { 0 };
        let (mut within, mut blocks) = (Docs::none_of(reader.docs), Vec::new());
        for (number, (times, shifts)) in
            reader.times.blocks().iter().zip(reader.shifts.blocks()).enumerate()
        {
            let start = (number * BLOCK_DOCS) as u32;
            let docs = start.max(first_doc)..reader.docs.min(start + BLOCK_DOCS as u32);
            let bound = Cursor {
                time: times.max,
                offset: shifts.max as u64 + u64::from(docs.end),
                partition,
            };
            if times.min <= self.until
                && self.since <= times.max
                && (self.counts() || self.could_show(times.min, bound))
            {
                within.insert_range(docs);
                blocks.push((bound, number));
            }
        }
        let found =
            Matcher { reader: &reader, patience: &self.patience }.find(&self.query, &within)?;
        blocks.retain(|&(_, number)| found.count_in_block(number) > 0);
        blocks.sort_unstable();
        blocks
            .into_iter()
            .rev()
            .try_for_each(|(bound, number)| self.add_block(&reader, &found, number, bound))
    }

    fn add_block(
        &mut self,
        reader: &Reader,
        found: &Docs,
        number: usize,
        bound: Cursor,
    ) -> io::Result<()> {
        let block = reader.times.blocks()[number];
        let could_show = self.could_show(block.min, bound);
        let counts_whole = (self.since <= block.min && block.max <= self.until)
            && self.buckets.as_ref().is_none_or(|it| it.are_together(block.min, block.max));
        if !could_show && (counts_whole || !self.counts()) {
            self.count_at(block.min, found.count_in_block(number));
            return Ok(());
        }
        let (times, shifts) = (reader.times.values(number)?, reader.shifts.values(number)?);
        found.for_each_in_block(number, |doc| {
            let time = times.of(doc);
            if (self.since..=self.until).contains(&time) {
                self.count_at(time, 1);
                self.offer(Cursor {
                    time,
                    offset: shifts.of(doc) as u64 + u64::from(doc),
                    ..bound
                });
            }
        });
        Ok(())
    }

    fn count_at(&mut self, time: i64, count: u64) {
        self.total = self.total.map(|total| total + count);
        if let Some(buckets) = &mut self.buckets {
            buckets.add(time, count);
        }
    }

    fn offer(&mut self, place: Cursor) {
        if self.page.is_none_or(|page| place < page) && self.could_show(place.time, place) {
            self.newest.push(Reverse(place));
            if self.newest.len() > self.count + 1 {
                self.newest.pop();
            }
        }
    }

    pub fn finish(self) -> Found {
        let has_more = self.newest.len() > self.count;
        let places = self.newest.into_sorted_vec().into_iter().take(self.count).map(|it| it.0);
        let histogram = self.buckets.map(Buckets::finish);
        Found { places: places.collect(), has_more, total: self.total, histogram }
    }
}
