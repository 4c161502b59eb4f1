//! The pieces of a log's index, and the extents that they name.

use std::{collections::BTreeSet, ops::Range};

use bytes::Bytes;
use prost::Message;
use stripelog_ec::block::PAYLOAD_BYTES;

use super::{BandId, Entry, MAX_COUNT, Malformed, Offset, TimeRange, Timestamp};
use crate::limits::MAX_ENTRY_BYTES;

/// More than pages of two pieces could reach. It bounds the depth of a walk.
const MAX_HEIGHT: u32 = 128;
/// More than any buffer holds. It keeps sums of lengths from overflowing.
const MAX_CHUNK_BYTES: u64 = 1 << 40;

/// Bytes within a run of equally tall stripes that follow each other in a band.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub(crate) struct Extent {
    #[prost(uint64, tag = "1")]
    pub band: u64,
    /// The first row of the run.
    #[prost(uint32, tag = "2")]
    pub row: u32,
    #[prost(uint32, tag = "3")]
    pub stripe_rows: u32,
    /// Counted from the start of the run's payload.
    #[prost(uint64, tag = "4")]
    pub offset: u64,
    #[prost(uint64, tag = "5")]
    pub len: u64,
    /// The epoch that wrote the run.
    #[prost(uint64, tag = "6")]
    pub epoch: u64,
}

impl Extent {
    pub fn band(&self) -> BandId {
        BandId(self.band)
    }

    /// Whether `next` goes on where it ends, in the same run.
    pub fn is_followed_by(&self, next: &Self) -> bool {
        *next == Self { offset: self.offset.wrapping_add(self.len), len: next.len, ..*self }
    }

    /// The stripe of its run in which it ends.
    pub fn last_stripe(&self, data_shards: usize) -> Option<u64> {
        let stripe_bytes = u64::from(self.stripe_rows) * (data_shards * PAYLOAD_BYTES) as u64;
        self.offset.saturating_add(self.len).saturating_sub(1).checked_div(stripe_bytes)
    }
}

/// The extents of a range of the bytes that `extents` hold together.
pub(crate) fn slice_extents(extents: &[Extent], range: Range<u64>) -> Vec<Extent> {
    let mut sliced = Vec::with_capacity(1);
    let mut before = 0u64;
    for extent in extents {
        let from = range.start.saturating_sub(before);
        let to = range.end.saturating_sub(before).min(extent.len);
        if from < to {
            let offset = extent.offset.saturating_add(from);
            sliced.push(Extent { offset, len: to - from, ..*extent });
        }
        before = before.saturating_add(extent.len);
    }
    sliced
}

/// A run of a log's entries in bands. At height 0 its extents hold the entries; above, they hold a
/// [`Page`] of lower pieces.
#[derive(Clone, PartialEq, Eq, Message)]
pub(crate) struct Piece {
    #[prost(uint64, tag = "1")]
    pub start: u64,
    #[prost(uint64, tag = "2")]
    pub records: u64,
    /// The length of its entries together.
    #[prost(uint64, tag = "3")]
    pub bytes: u64,
    /// The latest arrival time. The event times are relative to it.
    #[prost(sint64, tag = "4")]
    pub arrived: i64,
    #[prost(sint64, tag = "5")]
    pub min_time: i64,
    #[prost(sint64, tag = "6")]
    pub max_time: i64,
    #[prost(uint32, tag = "7")]
    pub height: u32,
    /// If set, the extents hold just the bytes of one entry with this tag, not a chunk.
    #[prost(uint32, optional, tag = "8")]
    pub bare_tag: Option<u32>,
    #[prost(message, repeated, tag = "9")]
    pub extents: Vec<Extent>,
    /// Whether its last entry is the last of a sealed segment.
    #[prost(bool, tag = "10")]
    pub ends_segment: bool,
    /// For a page, the lowest and highest band of anything under it. A search for what a band holds
    /// need not read the pages that rule it out.
    #[prost(uint64, tag = "11")]
    pub lowest_band: u64,
    #[prost(uint64, tag = "12")]
    pub highest_band: u64,
    /// When its last entry was flushed, in milliseconds of the store's clock.
    #[prost(uint64, tag = "13")]
    pub stored: u64,
    /// For a page, how many pieces of height 0 are under it.
    #[prost(uint64, tag = "14")]
    pub leaves: u64,
    /// How much earlier its first entry was flushed.
    #[prost(uint64, tag = "15")]
    pub stored_span: u64,
    /// For a page, whether the short chunks under it have been joined as far as they can be.
    #[prost(bool, tag = "16")]
    pub is_joined: bool,
    /// Whether its offsets have no records. It then has no extents.
    #[prost(bool, tag = "17")]
    pub is_gap: bool,
}

impl Piece {
    /// Describes a page that lists `pieces`, of which there are some, with no extents yet.
    pub fn above(pieces: &[Self]) -> Self {
        let bands = || {
            pieces.iter().flat_map(|piece| {
                let under = [piece.lowest_band, piece.highest_band]
                    .into_iter()
                    .filter(|_| piece.height > 0);
                piece.extents.iter().map(|extent| extent.band).chain(under)
            })
        };
        let mut page = Self {
            height: pieces.iter().map(|piece| piece.height + 1).max().unwrap_or(1),
            bare_tag: None,
            extents: Vec::new(),
            lowest_band: bands().min().unwrap_or(0),
            highest_band: bands().max().unwrap_or(0),
            leaves: pieces.iter().fold(0, |sum, piece| sum.saturating_add(piece.leaves.max(1))),
            is_joined: false,
            is_gap: false,
            ..pieces[0]
        };
        pieces[1..].iter().for_each(|piece| page.cover(piece));
        page
    }

    /// Describes `entry`, with no extents yet.
    pub fn of_entry(entry: &Entry) -> Self {
        let (start, records) = (entry.offset.0, entry.records.into());
        let mut piece = Self { start, records, bytes: entry.data.len() as u64, ..Self::default() };
        piece.set_times(entry.times, entry.arrived.0);
        piece
    }

    /// Describes offsets that have no records.
    pub fn gap(offsets: Range<Offset>, arrived: Timestamp) -> Self {
        let (start, records) = (offsets.start.0, offsets.end.0 - offsets.start.0);
        Self { start, records, arrived: arrived.0, is_gap: true, ..Self::default() }
    }

    /// Widens the description to cover `next`, which lies after it.
    pub fn cover(&mut self, next: &Self) {
        self.records = next.end().0 - self.start;
        self.ends_segment = next.ends_segment;
        let first_stored = self.first_stored();
        self.stored = self.stored.max(next.stored);
        self.stored_span = self.stored - first_stored;
        self.bytes = self.bytes.saturating_add(next.bytes);
        self.set_times(self.times().union(next.times()), self.arrived.max(next.arrived));
    }

    fn set_times(&mut self, times: TimeRange, arrived: i64) {
        self.arrived = arrived;
        self.min_time = times.min.0.wrapping_sub(arrived);
        self.max_time = times.max.0.wrapping_sub(arrived);
    }

    pub fn start(&self) -> Offset {
        Offset(self.start)
    }

    pub fn end(&self) -> Offset {
        self.start() + self.records
    }

    pub fn offsets(&self) -> Range<Offset> {
        self.start()..self.end()
    }

    pub fn first_stored(&self) -> u64 {
        self.stored.saturating_sub(self.stored_span)
    }

    pub fn times(&self) -> TimeRange {
        let time = |relative: i64| Timestamp(relative.wrapping_add(self.arrived));
        TimeRange { min: time(self.min_time), max: time(self.max_time) }
    }

    pub fn lies_in(&self, bands: &BTreeSet<BandId>) -> bool {
        self.extents.iter().any(|extent| bands.contains(&extent.band()))
    }

    /// Whether it, or anything under it, may lie in one of `bands`.
    pub fn may_reach(&self, bands: &BTreeSet<BandId>) -> bool {
        let lowest = bands.range(BandId(self.lowest_band)..).next();
        self.lies_in(bands)
            || self.height > 0 && lowest.is_some_and(|band| band.0 <= self.highest_band)
    }

    /// The length of its extents together.
    pub fn stored_bytes(&self) -> u64 {
        self.extents.iter().fold(0, |sum, extent| sum.saturating_add(extent.len))
    }

    /// Whether it describes one entry, whose bytes are all that its extents hold.
    fn is_bare_entry(&self) -> bool {
        (self.bare_tag.is_some() && self.height == 0)
            && (1..=u32::MAX.into()).contains(&self.records)
            && (self.bytes == self.stored_bytes() && self.bytes <= MAX_ENTRY_BYTES as u64)
    }

    /// Whether a piece from a disk makes sense.
    pub fn is_sound(&self) -> bool {
        (self.records > 0 && self.end().0 < MAX_COUNT && self.height < MAX_HEIGHT)
            && (self.height > 0 || self.bytes <= self.stored_bytes().min(MAX_CHUNK_BYTES))
            && (self.bare_tag.is_none() || self.is_bare_entry())
            && (!self.is_gap || self.height == 0 && self.extents.is_empty())
    }

    /// The entries of a piece of height 0, from the bytes of its extents.
    pub fn entries(&self, stored: Bytes) -> Result<Vec<Entry>, Malformed> {
        let entries = match self.bare_tag {
            None => super::decode_chunk(stored, self.start())?,
            Some(tag) => vec![Entry {
                offset: self.start(),
                records: self.records as u32,
                tag: tag as u8,
                times: self.times(),
                arrived: Timestamp(self.arrived),
                data: stored,
            }],
        };
        let whole = entries.last().map(Entry::end) == Some(self.end());
        if whole { Ok(entries) } else { Err(Malformed("piece")) }
    }

    /// The pieces under this one, from the bytes of its extents.
    pub fn children(&self, stored: Bytes) -> Result<Vec<Self>, Malformed> {
        let pieces = Page::decode(stored).map_err(|_| Malformed("index page"))?.pieces;
        let sound = pieces.iter().all(|piece| piece.height < self.height)
            && pieces.iter().all(Self::is_sound)
            && pieces.is_sorted_by(|left, right| left.end() <= right.start())
            && pieces.first().map(Self::start) == Some(self.start())
            && pieces.last().map(Self::end) == Some(self.end());
        if sound { Ok(pieces) } else { Err(Malformed("index page")) }
    }
}

#[derive(Clone, PartialEq, Eq, Message)]
pub(crate) struct Page {
    #[prost(message, repeated, tag = "1")]
    pub pieces: Vec<Piece>,
}
