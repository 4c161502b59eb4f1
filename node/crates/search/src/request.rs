//! What a search asks, and what it gets. Times are microseconds since the Unix epoch.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};
use stripelog_engine::Timestamp;
use stripelog_records::Record;
use tokio::sync::OwnedSemaphorePermit;

/// A search of one topic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// An empty one matches every record.
    pub query: String,
    /// Only records of this time or later.
    pub since: Option<i64>,
    /// Only records of this time or earlier.
    pub until: Option<i64>,
    /// How many hits to give. Default 100.
    pub count: usize,
    /// Where the page before ended.
    pub page: Option<Cursor>,
    /// Whether to count all matches. Default true. Without it a search stops at the newest hits.
    pub total: bool,
    /// Asks for a histogram of at most this many buckets, or of four.
    pub histogram: Option<usize>,
}

impl Default for Request {
    fn default() -> Self {
        let (query, since, until, page, histogram) = Default::default();
        Self { query, since, until, count: 100, page, total: true, histogram }
    }
}

/// What a search found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// How many records match in the time range, on all pages together.
    pub total: Option<u64>,
    /// Newest first.
    pub hits: Vec<Hit>,
    /// Where the next page starts, if there is one.
    pub next: Option<Cursor>,
    /// When the matches were, on all pages together.
    pub histogram: Option<Histogram>,
    /// How many records were not searched in full: the latest, if they arrive faster than they are
    /// indexed, those that the store has lost, and those with too many words. Tell the user unless it is 0.
    pub unindexed: u64,
    #[serde(skip)]
    pub(crate) room: Room,
}

/// A large answer's share of memory. While a few are kept, more of them wait.
#[derive(Clone, Debug, Default)]
pub(crate) struct Room {
    pub _permit: Option<Arc<OwnedSemaphorePermit>>,
}

impl PartialEq for Room {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Room {}

/// A record that matches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hit {
    /// Its partition.
    pub partition: u32,
    /// Its place in that.
    pub offset: u64,
    /// Its own time, or else when it arrived.
    pub time: i64,
    /// What pinned it to its partition.
    pub key: Option<Vec<u8>>,
    /// Its text, bytes or JSON.
    pub value: Option<Vec<u8>>,
}

impl Hit {
    pub(crate) fn bytes(&self) -> usize {
        self.key.iter().chain(&self.value).map(Vec::len).sum()
    }

    /// As every other way out of a log gives it.
    pub fn record(&self) -> Record<'_> {
        let (key, value) = (self.key.as_deref(), self.value.as_deref());
        Record { offset: self.offset, time: Timestamp(self.time), key, value }
    }
}

/// Matches counted in buckets of equal, round width.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Histogram {
    /// Where the first bucket starts.
    pub start: i64,
    /// The width of each.
    pub step: i64,
    /// Oldest first. They span the time range, or the matches where that is open.
    pub counts: Vec<u64>,
}

/// A place in the order of hits, which new records do not shift. It travels as text that is safe in
/// a URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Cursor {
    pub(crate) time: i64,
    pub(crate) offset: u64,
    pub(crate) partition: u32,
}

/// Text that no answer gave as a cursor.
#[derive(Clone, Debug, thiserror::Error)]
#[error("that is not a page; use the `next` of an earlier answer")]
pub struct BadCursor;

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.time, self.partition, self.offset)
    }
}

impl FromStr for Cursor {
    type Err = BadCursor;

    fn from_str(text: &str) -> Result<Self, BadCursor> {
        let parse = || {
            let (time, rest) = text.split_once('.')?;
            let (partition, offset) = rest.split_once('.')?;
            let (time, offset) = (time.parse().ok()?, offset.parse().ok()?);
            Some(Self { time, offset, partition: partition.parse().ok()? })
        };
        parse().ok_or(BadCursor)
    }
}

impl TryFrom<String> for Cursor {
    type Error = BadCursor;

    fn try_from(text: String) -> Result<Self, BadCursor> {
        text.parse()
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.to_string()
    }
}
