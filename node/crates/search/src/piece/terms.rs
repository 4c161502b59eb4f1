//! A segment's three dictionaries, and how their terms are spelled.
//!
//! Each word is indexed once, with the word first and its field second. So a word in any field is a short
//! run of neighbouring terms, and a record's field names cost tantivy's schema nothing.

use std::sync::LazyLock;

use tantivy::schema::{Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};

use crate::{limits::MAX_FIELD_BYTES, number::Number};

/// The dotted names of fields, each with the records that have it. A name's rank is its field's number.
pub const NAMES: Field = Field::from_field_id(0);
/// A word, then its [`Slot`], with positions.
pub const WORDS: Field = Field::from_field_id(1);
/// A [`Slot`], then a [`Number`].
pub const NUMBERS: Field = Field::from_field_id(2);

/// The field that holds a record without fields. No other name is invalid UTF-8 from its start.
pub const PLAIN_TEXT: &[u8] = b"\xFF";
/// Longer names are cut to this, which no query can ask for, even with a dot after it.
pub const MAX_NAME_BYTES: usize = MAX_FIELD_BYTES + 1;

pub static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let mut schema = Schema::builder();
    for (name, record) in [
        ("names", IndexRecordOption::Basic),
        ("words", IndexRecordOption::WithFreqsAndPositions),
        ("numbers", IndexRecordOption::Basic),
    ] {
        let indexing = TextFieldIndexing::default().set_index_option(record).set_fieldnorms(false);
        schema.add_text_field(name, TextOptions::default().set_indexing_options(indexing));
    }
    schema.build()
});

/// The values of one field that are numbers, or those that are not. Slots sort as their bytes do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot {
    pub is_number: bool,
    pub field: u32,
}

impl Slot {
    /// Above the first byte of every slot, and below the bytes of every word.
    pub const ABOVE: u8 = 2;
    /// Marks a field's number as four bytes long, not one.
    const LONG: u8 = 0x80;

    pub fn write(self, term: &mut Vec<u8>) {
        term.push(self.is_number.into());
        match u8::try_from(self.field) {
            Ok(short) if short < Self::LONG => term.push(short),
            _ => term.extend((self.field | u32::from(Self::LONG) << 24).to_be_bytes()),
        }
    }

    /// What comes before a term's slot, the slot, and what comes after it.
    pub fn find(term: &[u8]) -> Option<(&[u8], Self, &[u8])> {
        let (before, rest) = term.split_at(term.iter().position(|&byte| byte < Self::ABOVE)?);
        let (field, after) = match rest[1..] {
            [short, ref after @ ..] if short < Self::LONG => (short.into(), after),
            [a, b, c, d, ref after @ ..] => (u32::from_be_bytes([a ^ Self::LONG, b, c, d]), after),
            _ => return None,
        };
        Some((before, Self { is_number: rest[0] == 1, field }, after))
    }

    /// Writes a term of [`NUMBERS`]. Leaving out its final zeros keeps the order.
    pub fn write_with(self, number: Number, term: &mut Vec<u8>) {
        self.write(term);
        term.extend_from_slice(&number.0.to_be_bytes());
        term.truncate(term.len() - number.0.trailing_zeros() as usize / 8);
    }
}
