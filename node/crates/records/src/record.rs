//! One record, as a reader sees it.

use stripelog_engine::Timestamp;

use crate::json::Token;

/// One record, whichever way it came in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// Its place in the log.
    pub offset: u64,
    /// Its own time, or else when it arrived.
    pub time: Timestamp,
    /// What pinned it to its partition.
    pub key: Option<&'a [u8]>,
    /// Its text, bytes or JSON. Only a Kafka record can have none.
    pub value: Option<&'a [u8]>,
}

/// A [`Record`] for a reader that wants fields rather than JSON text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parsed<'a> {
    /// Its place in the log.
    pub offset: u64,
    /// Its own time, or else when it arrived.
    pub time: Timestamp,
    /// What pinned it to its partition.
    pub key: Option<&'a [u8]>,
    /// What it says.
    pub content: Content<'a>,
}

/// What a record says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content<'a> {
    /// Any bytes.
    Text(&'a [u8]),
    /// An object, as [`scan_object`](crate::json::scan_object) gives it.
    Fields(&'a [Token<'a>]),
}
