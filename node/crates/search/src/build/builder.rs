//! Decides what of a record is indexed.

use std::{io, ops::Range};

use stripelog_records::{
    Content, Parsed,
    json::{Value, unescape},
};

use super::{
    fields::Fields,
    paths::Paths,
    vocabulary::{Kind, Vocabulary},
};
use crate::{
    limits::MAX_RECORD_WORDS,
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
    /// In the latest record.
    record_words: usize,
}

impl Terms {
    /// Adds the text that the splitter took last.
    #[inline]
    fn add(&mut self, doc: u32, name: &[u8], is_number: bool, number: Option<Number>) {
        let (field, state) = self.fields.meet(name, doc);
        let (slot, mut position) = (Slot { is_number, field }, state.position);
        self.splitter.for_each(|word| {
            self.record_words += 1;
            if self.record_words <= MAX_RECORD_WORDS {
                self.words.meet(word, slot, position);
            }
            position += 1;
        });
        // The gap keeps a phrase from running on into the next value of an array.
        state.position = position + 1;
        if let Some(number) = number {
            self.numbers.meet_number(number, slot);
        }
    }

    fn add_text(&mut self, doc: u32, text: &[u8]) {
        self.text_bytes += text.len();
        self.splitter.take(text, String::from_utf8_lossy);
        self.add(doc, PLAIN_TEXT, false, None);
    }

    #[inline]
    fn add_value(&mut self, doc: u32, name: &[u8], value: Value<'_>) {
        let mut digits = itoa::Buffer::new();
        let (text, is_number, number): (&[u8], _, _) = match value {
            Value::String(text) => (text, false, Number::in_string(text)),
            Value::Integer(it) => {
                (digits.format(it).as_bytes(), true, Some(Number::of_integer(it)))
            }
            Value::Number(text) => (text, true, str::from_utf8(text).ok().and_then(Number::parse)),
            Value::Bool(it) => (if it { b"true" } else { b"false" }, false, None),
            _ => return,
        };
        self.text_bytes += text.len();
        self.splitter.take(text, unescape);
        self.add(doc, name, is_number, number);
    }
}

/// Gathers the records of one piece. It keeps its buffers for the next.
#[derive(Default)]
pub struct Builder {
    paths: Paths,
    terms: Terms,
    times: Vec<i64>,
    offsets: Vec<i64>,
    cut: u64,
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
            Content::Text(text) => self.terms.add_text(doc, text),
            Content::Fields(tokens) => {
                self.paths.for_each(tokens, |name, value| self.terms.add_value(doc, name, value));
            }
        }
        self.cut += u64::from(std::mem::take(&mut self.terms.record_words) > MAX_RECORD_WORDS);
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
        let words = words.occurrences() as u64;
        let mut written = writer.finish(covered, words, &mut self.times, &mut self.offsets)?;
        written.description.cut = self.cut;
        Ok(written)
    }

    pub fn clear(&mut self) {
        self.terms.words.clear();
        self.terms.numbers.clear();
        (self.terms.fields, self.terms.text_bytes, self.cut) = Default::default();
        self.times.clear();
        self.offsets.clear();
    }
}
