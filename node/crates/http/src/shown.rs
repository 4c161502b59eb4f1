//! A record as JSON.

use std::fmt::Display;

use base64::{display::Base64Display, prelude::BASE64_STANDARD};
use serde::{Serialize, Serializer, ser::SerializeMap};
use stripelog_records::Record;

/// Microseconds since the Unix epoch, written as RFC 3339 in UTC, always of one length.
pub(crate) struct Time(pub i64);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // A Kafka producer can give any number.
        match jiff::Timestamp::from_microsecond(self.0) {
            Ok(time) => serializer.collect_str(&format_args!("{time:.6}")),
            Err(_) => serializer.serialize_none(),
        }
    }
}

struct AsText<T>(T);

impl<T: Display> Serialize for AsText<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// A record as the HTTP interface gives it, for serde.
pub struct Shown<'a> {
    /// Where it is.
    pub partition: u32,
    /// What it is.
    pub record: Record<'a>,
}

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Record { offset, time, key, value } = self.record;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("partition", &self.partition)?;
        map.serialize_entry("offset", &offset)?;
        map.serialize_entry("time", &Time(time.0))?;
        if let Some(key) = key {
            serialize_bytes(&mut map, ["key", "key_base64"], key)?;
        }
        match value {
            Some(value) => serialize_bytes(&mut map, ["value", "value_base64"], value)?,
            None => map.serialize_entry("value", &())?,
        }
        map.end()
    }
}

/// Bytes that are not UTF-8 come twice: readable, and exact.
fn serialize_bytes<M: SerializeMap>(
    map: &mut M,
    [name, exact_name]: [&str; 2],
    bytes: &[u8],
) -> Result<(), M::Error> {
    match str::from_utf8(bytes) {
        Ok(text) => map.serialize_entry(name, text),
        Err(_) => {
            map.serialize_entry(name, &String::from_utf8_lossy(bytes))?;
            map.serialize_entry(exact_name, &AsText(Base64Display::new(bytes, &BASE64_STANDARD)))
        }
    }
}
