//! What an archive's frames say.
//!
//! All the heads and keys come first, so that clashes are found before anything is written. The
//! body of each log and then of each blob follows, in the same order.

use std::time::Duration;

use anyhow::{Result, ensure};
use prost::{Message, Oneof};
use stripelog_engine::{Bytes, Entry, LogInfo, NewEntry, Offset, Retention, TimeRange, Timestamp};

/// Entries are gathered, and blobs are cut, into frames of about this length.
pub const PART_BYTES: usize = 1 << 20;
/// At most, for the fields of an entry.
pub const ENTRY_OVERHEAD_BYTES: usize = 64;

pub const MALFORMED: &str =
    "the archive makes no sense, though its checksums are right; export it again";

#[derive(Clone, PartialEq, Oneof)]
pub enum Record {
    #[prost(message, tag = "1")]
    Log(LogHead),
    #[prost(message, tag = "2")]
    Blob(BlobHead),
    #[prost(message, tag = "3")]
    Key(Key),
    /// Ends the heads, a log's body, or a whole blob's.
    #[prost(message, tag = "4")]
    Done(()),
    /// Offsets that no run holds are a gap.
    #[prost(message, tag = "5")]
    Run(Run),
    /// A sealed segment ends at this offset.
    #[prost(uint64, tag = "6")]
    Seal(u64),
    #[prost(bytes = "bytes", tag = "7")]
    Part(Bytes),
    /// Ends a blob of which no more could be read.
    #[prost(message, tag = "8")]
    Abandon(()),
    /// Names something that the store could not give. These follow the last body.
    #[prost(string, tag = "9")]
    LeftOut(String),
    #[prost(message, tag = "10")]
    End(()),
}

#[derive(Clone, PartialEq, Message)]
pub struct LogHead {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(uint64, tag = "2")]
    pub start: u64,
    #[prost(uint64, tag = "3")]
    pub end: u64,
    #[prost(uint64, tag = "4")]
    pub bytes: u64,
    #[prost(uint64, optional, tag = "5")]
    retain_micros: Option<u64>,
    #[prost(uint64, optional, tag = "6")]
    retain_bytes: Option<u64>,
    #[prost(message, optional, tag = "7")]
    pub first: Option<Fingerprint>,
}

/// Enough of an entry to tell a copy of its log from another log of the same name.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Fingerprint {
    #[prost(uint64, tag = "1")]
    pub offset: u64,
    #[prost(sint64, tag = "2")]
    arrived: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct BlobHead {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(uint64, tag = "2")]
    pub bytes: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Key {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
}

/// Consecutive entries.
#[derive(Clone, PartialEq, Message)]
pub struct Run {
    #[prost(uint64, tag = "1")]
    pub offset: u64,
    #[prost(message, repeated, tag = "2")]
    entries: Vec<RunEntry>,
}

/// The usual values are zero, which takes no space.
#[derive(Clone, PartialEq, Message)]
struct RunEntry {
    #[prost(bytes = "bytes", tag = "1")]
    data: Bytes,
    #[prost(uint32, tag = "2")]
    records_less_one: u32,
    #[prost(uint32, tag = "3")]
    tag: u32,
    /// After the arrival of the entry before it in the run, or else after 0.
    #[prost(sint64, tag = "4")]
    arrived: i64,
    /// Both after its arrival.
    #[prost(sint64, tag = "5")]
    earliest: i64,
    #[prost(sint64, tag = "6")]
    latest: i64,
}

impl LogHead {
    pub fn of(info: LogInfo, first: Option<&Entry>) -> Self {
        let micros = |age: Duration| age.as_micros().try_into().unwrap_or(u64::MAX);
        Self {
            name: info.name,
            start: info.start.0,
            end: info.end.0,
            bytes: info.bytes,
            retain_micros: info.retention.age.map(micros),
            retain_bytes: info.retention.bytes,
            first: first.map(Fingerprint::of),
        }
    }

    pub fn retention(&self) -> Retention {
        Retention { age: self.retain_micros.map(Duration::from_micros), bytes: self.retain_bytes }
    }
}

impl Fingerprint {
    pub fn of(entry: &Entry) -> Self {
        Self { offset: entry.offset.0, arrived: entry.arrived.0 }
    }
}

impl Run {
    /// `entries` are consecutive, and at least one.
    pub fn of(entries: Vec<Entry>) -> Self {
        let (offset, mut before) = (entries[0].offset.0, 0);
        let entries = entries.into_iter().map(|entry| {
            let arrived = entry.arrived.0;
            RunEntry {
                records_less_one: entry.records - 1,
                tag: entry.tag.into(),
                arrived: arrived.wrapping_sub(std::mem::replace(&mut before, arrived)),
                earliest: entry.times.min.0.wrapping_sub(arrived),
                latest: entry.times.max.0.wrapping_sub(arrived),
                data: entry.data,
            }
        });
        Self { offset, entries: entries.collect() }
    }

    pub fn into_entries(self) -> Result<Vec<Entry>> {
        let (mut offset, mut arrived) = (Offset(self.offset), 0i64);
        let entries = self.entries.into_iter().map(|it| {
            ensure!(it.records_less_one < u32::MAX && it.tag <= u8::MAX.into(), MALFORMED);
            arrived = arrived.wrapping_add(it.arrived);
            let [min, max] = [it.earliest, it.latest].map(|it| Timestamp(arrived.wrapping_add(it)));
            let entry = NewEntry::new(it.data).records(it.records_less_one + 1).tag(it.tag as u8);
            let entry = entry.times(TimeRange { min, max }).arrive(offset, Timestamp(arrived));
            offset = entry.end();
            Ok(entry)
        });
        entries.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absurd_times_survive_a_run() {
        let first = NewEntry::new("a").records(u32::MAX).tag(255).times(TimeRange::ALL);
        let first = first.arrive(Offset(7), Timestamp(i64::MAX));
        let second = NewEntry::new("").arrive(first.end(), Timestamp(i64::MIN));
        let entries = vec![first, second];
        let bytes = Run::of(entries.clone()).encode_to_vec();
        assert!(bytes.len() < 2 * ENTRY_OVERHEAD_BYTES);
        assert_eq!(Run::decode(&bytes[..]).unwrap().into_entries().unwrap(), entries);
    }
}
