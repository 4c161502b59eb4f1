//! Reads compact batches. `None` means that one is damaged, or is of a later release.

use std::ops::Range;

use stripelog_engine::{Entry, Timestamp};

use super::{
    Header, MAX_RECORD_BYTES,
    column::Cursor,
    kind::{END, Kind, ROOT, weight},
};
use crate::{
    Content, Parsed, frame,
    json::{MAX_TOKENS, Token, Value},
    varint,
};

/// More than any batch has: a small one, and then the largest record.
const MAX_WEIGHT: usize = MAX_RECORD_BYTES + 16 * MAX_TOKENS;
const MAX_FIELDS: usize = 2 * MAX_TOKENS;

struct Field<'a> {
    kind: Kind,
    parent: usize,
    name: Option<&'a [u8]>,
    column: Cursor<'a>,
}

struct Decoder<'a> {
    fields: Vec<Field<'a>>,
    weight_left: usize,
    /// Of the last record.
    key: Option<&'a [u8]>,
    text: Option<&'a [u8]>,
    tokens: Vec<Token<'a>>,
}

/// Visits the records of `entry` at `offsets`.
pub fn for_each(
    entry: &Entry,
    offsets: Range<u64>,
    mut visit: impl FnMut(Parsed<'_>),
) -> Option<()> {
    let (header, stored) = Header::split(&entry.data).filter(|it| it.0.records == entry.records)?;
    let mut inflated = Vec::new();
    let mut body = match header.codec {
        Header::PLAIN => stored,
        Header::ZSTD => frame::expand(stored, &mut inflated).map(|()| &inflated[..])?,
        _ => return None,
    };
    let mut decoder = Decoder {
        fields: take_fields(&mut body)?,
        weight_left: MAX_WEIGHT.min(header.weight as usize),
        key: None,
        text: None,
        tokens: Vec::new(),
    };
    let (mut times, unit) = (Cursor::new(body), 10i64.checked_pow(header.time_scale)?);
    for offset in entry.offset.0..offsets.end.min(entry.end().0) {
        let time = Timestamp(times.integer()?.wrapping_mul(unit).wrapping_add(header.min_time));
        decoder.advance()?;
        if offset >= offsets.start {
            let content = decoder.text.map_or(Content::Fields(&decoder.tokens), Content::Text);
            visit(Parsed { offset, time, key: decoder.key, content });
        }
    }
    Some(())
}

/// Takes the names, the fields and their columns.
fn take_fields<'a>(body: &mut &'a [u8]) -> Option<Vec<Field<'a>>> {
    let take_count = |body: &mut &[u8]| varint::take_usize(body).filter(|it| *it <= MAX_FIELDS);
    let names = (0..take_count(body)?).map(|_| varint::take_bytes(body));
    let names: Vec<&[u8]> = names.collect::<Option<_>>()?;
    let field = |kind, parent, name| Field { kind, parent, name, column: Cursor::default() };
    let mut fields = vec![field(Kind::Text, ROOT as usize, None)];
    let (mut parent, mut name) = (0usize, 0usize);
    for _ in 0..take_count(body)? {
        let kind = Kind::from_repr(*body.split_off_first()?)?;
        parent = parent.wrapping_add_signed(varint::take_signed(body)? as isize);
        name = name.wrapping_add_signed(varint::take_signed(body)? as isize);
        let name = match name.checked_sub(1) {
            Some(index) => Some(*names.get(index)?),
            None => None,
        };
        let fits = match (fields.get(parent)?.kind, kind) {
            (_, Kind::Text | Kind::Key | Kind::Object) if parent == ROOT as usize => name.is_none(),
            (_, Kind::Text | Kind::Key) => false,
            (Kind::Object, _) => name.is_some(),
            (outer, _) => outer == Kind::Array && name.is_none(),
        };
        fields.push(fits.then(|| field(kind, parent, name))?);
    }
    for field in fields.iter_mut().filter(|it| it.kind.has_column()) {
        field.column = Cursor::new(varint::take_bytes(body)?);
    }
    Some(fields)
}

impl Decoder<'_> {
    /// Reads the next record.
    fn advance(&mut self) -> Option<()> {
        let (mut parent, mut number) = (ROOT as usize, ROOT as usize);
        let mut shape = self.fields[parent].column.string()?;
        (self.key, self.text) = (None, None);
        self.tokens.clear();
        while self.tokens.len() < MAX_TOKENS {
            let step = varint::take_signed(&mut shape)?;
            let (kind, token) = if step == END {
                let Field { kind, parent: outer, .. } = self.fields[parent];
                let value = match kind {
                    Kind::Object => Value::ObjectEnd,
                    Kind::Array => Value::ArrayEnd,
                    _ => return None,
                };
                parent = outer;
                (kind, Token { name: None, value })
            } else {
                number = number.wrapping_add_signed(step as isize + isize::from(step < 0));
                let field = self.fields.get_mut(number).filter(|it| it.parent == parent)?;
                let value = match field.kind {
                    Kind::Object => Value::Object,
                    Kind::Array => Value::Array,
                    Kind::Null => Value::Null,
                    Kind::Bool => Value::Bool(field.column.integer()? != 0),
                    Kind::Integer => Value::Integer(field.column.integer()?),
                    Kind::Number => Value::Number(field.column.string()?),
                    Kind::String | Kind::Text | Kind::Key => Value::String(field.column.string()?),
                };
                if matches!(field.kind, Kind::Object | Kind::Array) {
                    parent = number;
                }
                (field.kind, Token { name: field.name, value })
            };
            self.weight_left = self.weight_left.checked_sub(weight(&token))?;
            match (kind, token.value) {
                (Kind::Key, Value::String(key)) => self.key = Some(key),
                (Kind::Text, Value::String(text)) => self.text = Some(text),
                _ => self.tokens.push(token),
            }
            if parent == ROOT as usize && kind != Kind::Key {
                return shape.is_empty().then_some(());
            }
        }
        None
    }
}
