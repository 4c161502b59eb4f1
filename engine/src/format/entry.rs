//! Entries, and the header that describes one in the WAL and in chunks.

use std::ops::Range;

use bytes::Bytes;

use super::{Malformed, Offset, Timestamp, put_relative, put_varint, take_relative, take_varint};

/// The times from `min` to `max`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeRange {
    /// The earliest.
    pub min: Timestamp,
    /// The latest.
    pub max: Timestamp,
}

impl TimeRange {
    /// Every time there is.
    pub const ALL: Self = Self { min: Timestamp(i64::MIN), max: Timestamp(i64::MAX) };

    /// A single moment.
    pub fn at(time: Timestamp) -> Self {
        Self { min: time, max: time }
    }

    /// Whether some time is in both.
    pub fn overlaps(self, other: Self) -> bool {
        self.min <= other.max && other.min <= self.max
    }

    /// The shortest range that covers both.
    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }
}

/// What to append: opaque bytes that stand for one record, unless told otherwise.
///
/// Anything that converts into [`Bytes`] converts into this.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewEntry {
    pub(crate) data: Bytes,
    pub(crate) records: u32,
    pub(crate) tag: u8,
    pub(crate) times: Option<TimeRange>,
}

impl NewEntry {
    /// One record, with tag 0, timed by its arrival.
    pub fn new(data: impl Into<Bytes>) -> Self {
        Self { data: data.into(), records: 1, tag: 0, times: None }
    }

    /// Sets how many records the bytes hold, and so how many offsets they take: at least one.
    pub fn records(self, records: u32) -> Self {
        Self { records, ..self }
    }

    /// Sets a number that tells readers the format of the bytes. The engine only keeps it.
    pub fn tag(self, tag: u8) -> Self {
        Self { tag, ..self }
    }

    /// Sets the event times of the earliest and latest record. Entries need not be in time order.
    pub fn times(self, times: TimeRange) -> Self {
        Self { times: Some(times), ..self }
    }

    /// The entry as it would be read back, for [`Commit::copy_entries`](crate::Commit::copy_entries).
    pub fn arrive(self, offset: Offset, arrived: Timestamp) -> Entry {
        let times = self.times.unwrap_or(TimeRange::at(arrived));
        Entry { offset, records: self.records, tag: self.tag, times, arrived, data: self.data }
    }
}

impl<T: Into<Bytes>> From<T> for NewEntry {
    fn from(data: T) -> Self {
        Self::new(data)
    }
}

/// One append, as it is read back.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The offset of its first record.
    pub offset: Offset,
    /// How many records it holds.
    pub records: u32,
    /// The writer's number for its format.
    pub tag: u8,
    /// The writer's event times, or else the arrival time.
    pub times: TimeRange,
    /// When the store took it, by the store's clock.
    pub arrived: Timestamp,
    /// Its bytes. They share memory with their neighbours; copy them to keep a few for long.
    pub data: Bytes,
}

impl Entry {
    /// The offset after its last record.
    pub fn end(&self) -> Offset {
        self.offset + self.records.into()
    }

    /// The offsets of its records.
    pub fn offsets(&self) -> Range<Offset> {
        self.offset..self.end()
    }
}

const HAS_RECORDS: u64 = 1;
const HAS_TAG: u64 = 2;
const HAS_TIMES: u64 = 4;
const FLAG_BITS: u32 = 3;

/// Everything about an entry but its bytes and its place. Defaults take no space.
pub(super) struct Header {
    pub len: u64,
    pub records: u32,
    pub tag: u8,
    pub times: Option<TimeRange>,
}

impl Header {
    pub fn encode(&self, out: &mut Vec<u8>, arrived: Timestamp) {
        let flag = |present: bool, flag: u64| if present { flag } else { 0 };
        let flags = flag(self.records != 1, HAS_RECORDS)
            | flag(self.tag != 0, HAS_TAG)
            | flag(self.times.is_some(), HAS_TIMES);
        put_varint(out, self.len << FLAG_BITS | flags);
        if self.records != 1 {
            put_varint(out, self.records.into());
        }
        if self.tag != 0 {
            put_varint(out, self.tag.into());
        }
        if let Some(times) = self.times {
            put_relative(out, times.min.0, arrived.0);
            put_relative(out, times.max.0, times.min.0);
        }
    }

    pub fn decode(bytes: &mut Bytes, arrived: Timestamp) -> Result<Self, Malformed> {
        let first = take_varint(bytes)?;
        let mut header = Self { len: first >> FLAG_BITS, records: 1, tag: 0, times: None };
        if first & HAS_RECORDS != 0 {
            let records = take_varint(bytes)?.try_into().ok().filter(|&records| records > 0);
            header.records = records.ok_or(Malformed("record count"))?;
        }
        if first & HAS_TAG != 0 {
            header.tag = take_varint(bytes)?.try_into().map_err(|_| Malformed("tag"))?;
        }
        if first & HAS_TIMES != 0 {
            let min = Timestamp(take_relative(bytes, arrived.0)?);
            header.times = Some(TimeRange { min, max: Timestamp(take_relative(bytes, min.0)?) });
        }
        Ok(header)
    }

    pub fn with_data(self, data: Bytes) -> NewEntry {
        NewEntry { data, records: self.records, tag: self.tag, times: self.times }
    }
}
