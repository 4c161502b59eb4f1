//! Writes compact batches.

use prost::Message;
use stripelog_engine::{NewEntry, TimeRange, Timestamp};

use super::{
    Header,
    column::Columns,
    fields::Fields,
    kind::{END, Kind, ROOT, weight},
};
use crate::{
    Batch, Content, frame,
    json::{Token, Value},
    tag::COMPACT,
    varint,
};

/// The bytes of one record in a compact batch, as text, with its key.
pub const MAX_RECORD_BYTES: usize = 16 << 20;
/// A batch ends with the record that takes it to either of these. To fetch one record is to inflate
/// the body, and to pass the records before it.
const BODY_BYTES: usize = 32 << 10;
const WEIGHT: usize = 512 << 10;
/// A second, in microseconds.
const MAX_TIME_SCALE: u32 = 6;

/// Turns records into batches that are small enough to fetch one record from.
pub struct Builder {
    compresses: bool,
    fields: Fields,
    columns: Columns,
    times: Vec<i64>,
    weight: usize,
    /// Of one record, and then the body of a batch.
    scratch: Vec<u8>,
    batches: Vec<Batch>,
}

impl Builder {
    /// With zstd, or without.
    pub fn new(compresses: bool) -> Self {
        Self {
            compresses,
            fields: Fields::new(),
            columns: Columns::new(),
            times: Vec::new(),
            weight: 0,
            scratch: Vec::new(),
            batches: Vec::new(),
        }
    }

    /// Adds a record, which the caller has found to be within [`MAX_RECORD_BYTES`].
    pub fn push(&mut self, time: Timestamp, key: Option<&[u8]>, content: Content<'_>) {
        let mut shape = std::mem::take(&mut self.scratch);
        shape.clear();
        let mut last = ROOT;
        let mut note = |field: Option<u32>| {
            let step = field.map(|it| i64::from(it) - i64::from(std::mem::replace(&mut last, it)));
            varint::put_signed(step.map_or(END, |it| it - i64::from(it <= 0)), &mut shape);
        };
        if let Some(key) = key {
            note(Some(self.put_whole(Kind::Key, key)));
        }
        match content {
            Content::Text(text) => note(Some(self.put_whole(Kind::Text, text))),
            Content::Fields(tokens) => {
                tokens.iter().for_each(|token| note(self.put(token)));
            }
        }
        self.columns.put_string(ROOT, &shape);
        self.scratch = shape;
        self.times.push(time.0);
        let len = self.fields.len() + self.columns.len() + self.times.len();
        if len >= BODY_BYTES || self.weight >= WEIGHT {
            self.cut();
        }
    }

    /// The batches of all that was pushed, in order.
    pub fn finish(mut self) -> Vec<Batch> {
        self.cut();
        self.batches
    }

    fn put_whole(&mut self, kind: Kind, bytes: &[u8]) -> u32 {
        self.weight += weight(&Token { name: None, value: Value::String(bytes) });
        self.put_string(None, kind, bytes)
    }

    /// Gives the field of `token`, unless it is an end.
    #[inline(always)]
    fn put(&mut self, token: &Token<'_>) -> Option<u32> {
        self.weight += weight(token);
        Some(match token.value {
            Value::String(spelled) => self.put_string(token.name, Kind::String, spelled),
            Value::Number(spelled) => self.put_string(token.name, Kind::Number, spelled),
            Value::Integer(integer) => self.put_integer(token.name, Kind::Integer, integer),
            Value::Bool(truth) => self.put_integer(token.name, Kind::Bool, truth.into()),
            Value::Null => self.fields.next(token.name, Kind::Null),
            Value::Object => self.fields.next(token.name, Kind::Object),
            Value::Array => self.fields.next(token.name, Kind::Array),
            Value::ObjectEnd | Value::ArrayEnd => {
                self.fields.close();
                return None;
            }
        })
    }

    #[inline(always)]
    fn put_string(&mut self, name: Option<&[u8]>, kind: Kind, string: &[u8]) -> u32 {
        let field = self.fields.next(name, kind);
        self.columns.put_string(field, string);
        field
    }

    #[inline(always)]
    fn put_integer(&mut self, name: Option<&[u8]>, kind: Kind, integer: i64) -> u32 {
        let field = self.fields.next(name, kind);
        self.columns.put_integer(field, integer);
        field
    }

    fn cut(&mut self) {
        let (Some(&min), Some(&max)) = (self.times.iter().min(), self.times.iter().max()) else {
            return;
        };
        let is_unit = |unit: u64| self.times.iter().all(|time| time.abs_diff(min) % unit == 0);
        let mut header = Header {
            codec: Header::PLAIN,
            records: self.times.len() as u32,
            min_time: min,
            time_span: max.abs_diff(min),
            time_scale: (1..=MAX_TIME_SCALE).rfind(|it| is_unit(10u64.pow(*it))).unwrap_or(0),
            weight: self.weight as u32,
        };
        self.write_body(&header);
        let frame = self.compresses.then(|| frame::compress(&self.scratch)).flatten();
        if frame.is_some() {
            header.codec = Header::ZSTD;
        }
        let data =
            [&header.encode_length_delimited_to_vec(), frame.as_ref().unwrap_or(&self.scratch)];
        let times = TimeRange { min: Timestamp(min), max: Timestamp(max) };
        let entry = NewEntry::new(data.map(Vec::as_slice).concat()).tag(COMPACT).times(times);
        let records = header.records;
        self.batches.push(Batch { entry: entry.records(records), records, bytes: self.weight });

        self.fields.clear();
        self.columns.clear();
        self.times.clear();
        self.weight = 0;
    }

    fn write_body(&mut self, header: &Header) {
        let body = &mut self.scratch;
        body.clear();
        self.fields.write(body);
        for field in self.fields.with_columns() {
            varint::put_bytes(self.columns.bytes(field), body);
        }
        let (unit, mut last) = (10u64.pow(header.time_scale), 0i64);
        for time in &self.times {
            let units = (time.abs_diff(header.min_time) / unit) as i64;
            varint::put_signed(units.wrapping_sub(last), body);
            last = units;
        }
    }
}
