//! Decides what of a record is indexed.

use std::{io, ops::Range};

use stripelog_records::{Content, Field, Flattener, Parsed};

use super::{
    fields::Fields,
    vocabulary::{Kind, Vocabulary},
};
use crate::{
    number::Number,
    piece::{
        Writer, Written,
        terms::{NAMES, NUMBERS, PLAIN_TEXT, Slot, WORDS},
    },
    words::Splitter,
};

/// A record's time and offset, and its ends in both vocabularies.
const DOC_BYTES: usize = 24;

#[derive(Default)]
struct Terms {
    splitter: Splitter,
    fields: Fields,
    words: Vocabulary,
    numbers: Vocabulary,
    text_bytes: usize,
}

impl Terms {
    #[inline]
    fn add(&mut self, doc: u32, name: &[u8], text: &[u8], is_number: bool, number: Option<Number>) {
        let (field, state) = self.fields.meet(name, doc);
        let (slot, mut position) = (Slot { is_number, field }, state.position);
        self.splitter.split(text, |word| {
            self.words.meet(word, slot, position);
            position += 1;
        });
        // The gap keeps a phrase from running on into the next value of an array.
        state.position = position + 1;
        if let Some(number) = number {
            self.numbers.meet_number(number, slot);
        }
        self.text_bytes += text.len();
    }

    fn add_field(&mut self, doc: u32, name: &str, value: Field<'_>) {
        let mut digits = itoa::Buffer::new();
        let (text, is_number, number) = match value {
            Field::Text(text) => (text, false, Number::in_string(text)),
            Field::Integer(it) => (digits.format(it), true, Some(Number::of_integer(it))),
            Field::Number(text) => (text, true, Number::parse(text)),
            Field::Bool(it) => (if it { "true" } else { "false" }, false, None),
            Field::Null => return,
        };
        self.add(doc, name.as_bytes(), text.as_bytes(), is_number, number);
    }
}

/// Gathers the records of one piece. It keeps its buffers for the next.
#[derive(Default)]
pub struct Builder {
    flattener: Flattener,
    terms: Terms,
    times: Vec<i64>,
    offsets: Vec<i64>,
}

impl Builder {
    /// The memory that it needs to finish, or the text that it has read if that is more: a piece
    /// must not take long to make either.
    pub fn load(&self) -> usize {
        let Terms { fields, words, numbers, text_bytes, .. } = &self.terms;
        let bytes = fields.bytes() + words.bytes() + numbers.bytes() + self.times.len() * DOC_BYTES;
        bytes.max(*text_bytes)
    }

    pub fn add(&mut self, record: Parsed<'_>) {
        let doc = self.times.len() as u32;
        match record.content {
            Content::Text(text) => self.terms.add(doc, PLAIN_TEXT, text, false, None),
            Content::Fields(tokens) => {
                self.flattener.fields(tokens, |name, value| self.terms.add_field(doc, name, value));
            }
        }
        self.terms.words.end_record();
        self.terms.numbers.end_record();
        self.times.push(record.time.0);
        self.offsets.push(record.offset as i64);
    }

    pub fn write(&mut self, covered: Range<u64>) -> io::Result<Written> {
        let Terms { fields, words, numbers, .. } = &mut self.terms;
        let (mut writer, mut ranks) = (Writer::new()?, Vec::new());
        writer.dictionary(NAMES, |out| fields.write(out).map(|written| ranks = written))?;
        writer.dictionary(WORDS, |out| words.write(Kind::Words, &ranks, out))?;
        writer.dictionary(NUMBERS, |out| numbers.write(Kind::Numbers, &ranks, out))?;
        writer.finish(covered, words.occurrences() as u64, &mut self.times, &mut self.offsets)
    }

    pub fn clear(&mut self) {
        self.terms.words.clear();
        self.terms.numbers.clear();
        (self.terms.fields, self.terms.text_bytes) = Default::default();
        self.times.clear();
        self.offsets.clear();
    }
}
