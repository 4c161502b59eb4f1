//! Finds the records of one piece that match a query. A prefix or a range takes in every term that it
//! stands for, one after the other, so it needs time but no memory, and is never cut short.

use std::{collections::HashMap, io, ops::RangeInclusive};

use tantivy::{
    InvertedIndexReader,
    postings::{SegmentPostings, TermInfo},
    schema::IndexRecordOption,
};

use super::{docs::Docs, patience::Patience, phrase};
use crate::{
    number::Number,
    piece::{
        Reader,
        terms::{NAMES, NUMBERS, Slot, WORDS},
    },
    query::{Query, Scope},
};

/// For how many slots the first words of a phrase stay open while the prefix at its end is tried.
const MAX_OPEN_SLOTS: usize = 16;

/// A [`Scope`] within one piece.
#[derive(Clone, Copy)]
struct Slots {
    field: Option<u32>,
    has_numbers: bool,
}

impl Slots {
    fn contain(self, slot: Slot) -> bool {
        self.field.is_none_or(|field| field == slot.field) && (self.has_numbers || !slot.is_number)
    }
}

pub struct Matcher<'a> {
    pub reader: &'a Reader,
    pub patience: &'a Patience,
}

fn for_each_doc(
    index: &InvertedIndexReader,
    term: &TermInfo,
    mut visit: impl FnMut(u32),
) -> io::Result<()> {
    let mut blocks = index.read_block_postings_from_terminfo(term, IndexRecordOption::Basic)?;
    while !blocks.docs().is_empty() {
        blocks.docs().iter().for_each(|&doc| visit(doc));
        blocks.advance();
    }
    Ok(())
}

fn open(index: &InvertedIndexReader, terms: &[TermInfo]) -> io::Result<Vec<SegmentPostings>> {
    let open =
        |term| index.read_postings_from_terminfo(term, IndexRecordOption::WithFreqsAndPositions);
    terms.iter().map(open).collect()
}

impl Matcher<'_> {
    /// Those of `within` that match.
    pub fn find(&self, query: &Query, within: &Docs) -> io::Result<Docs> {
        self.patience.check()?;
        if within.is_empty() {
            return Ok(within.clone());
        }
        let mut found = Docs::none_of(self.reader.docs);
        match query {
            Query::All(parts) => {
                return parts.iter().try_fold(within.clone(), |left, part| self.find(part, &left));
            }
            Query::Any(parts) => {
                let mut unmatched = within.clone();
                for part in parts {
                    unmatched.remove_all(&self.find(part, &unmatched)?);
                }
                found.clone_from(within);
                found.remove_all(&unmatched);
            }
            Query::Not(part) => {
                found.clone_from(within);
                found.remove_all(&self.find(part, within)?);
            }
            Query::Has(field) => {
                let names = self.reader.dictionary(NAMES)?;
                let name_and = |more: &str| [field, more].concat().into_bytes();
                self.add_terms(&names, name_and("")..=name_and(""), &mut found)?;
                let below = [&name_and(".")[..], &[u8::MAX]].concat();
                self.add_terms(&names, name_and(".")..=below, &mut found)?;
            }
            Query::Equals { field, number } => {
                self.add_numbers(field, true, *number..=*number, &mut found)?;
            }
            Query::Range { field, numbers } => {
                self.add_numbers(field, true, numbers.clone(), &mut found)?;
                self.add_numbers(field, false, numbers.clone(), &mut found)?;
            }
            Query::Words { scope, words, ends_in_prefix } => match (self.slots(scope)?, &words[..])
            {
                (None, _) => {}
                (Some(slots), [word]) => {
                    let index = self.reader.dictionary(WORDS)?;
                    self.for_each_term(word, *ends_in_prefix, slots, |_, term| {
                        for_each_doc(&index, term, |doc| found.insert(doc))
                    })?;
                }
                (Some(slots), _) => {
                    self.add_phrase(words, *ends_in_prefix, slots, within, &mut found)?
                }
            },
        }
        found.keep_only(within);
        Ok(found)
    }

    fn field(&self, name: &[u8]) -> io::Result<Option<u32>> {
        Ok(self.reader.dictionary(NAMES)?.terms().term_ord(name)?.map(|rank| rank as u32))
    }

    /// `None` if no record here has the field.
    fn slots(&self, scope: &Scope) -> io::Result<Option<Slots>> {
        let (name, has_numbers) = match scope {
            Scope::Anywhere => return Ok(Some(Slots { field: None, has_numbers: true })),
            Scope::Field(name) => (name.as_bytes(), true),
            Scope::TextOf(name) => (name.as_bytes(), false),
        };
        Ok(self.field(name)?.map(|field| Slots { field: Some(field), has_numbers }))
    }

    fn stream(
        &self,
        index: &InvertedIndexReader,
        terms: RangeInclusive<Vec<u8>>,
        mut visit: impl FnMut(&[u8], &TermInfo) -> io::Result<()>,
    ) -> io::Result<()> {
        if terms.is_empty() {
            return Ok(());
        }
        let mut stream = index.terms().range().ge(terms.start()).le(terms.end()).into_stream()?;
        while stream.advance() {
            self.patience.check()?;
            visit(stream.key(), stream.value())?;
        }
        Ok(())
    }

    fn add_terms(
        &self,
        index: &InvertedIndexReader,
        terms: RangeInclusive<Vec<u8>>,
        found: &mut Docs,
    ) -> io::Result<()> {
        self.stream(index, terms, |_, term| for_each_doc(index, term, |doc| found.insert(doc)))
    }

    fn add_numbers(
        &self,
        name: &str,
        is_number: bool,
        numbers: RangeInclusive<Number>,
        found: &mut Docs,
    ) -> io::Result<()> {
        let Some(field) = self.field(name.as_bytes())? else { return Ok(()) };
        let [first, last] = [numbers.start(), numbers.end()].map(|&number| {
            let mut term = Vec::new();
            Slot { is_number, field }.write_with(number, &mut term);
            term
        });
        self.add_terms(&*self.reader.dictionary(NUMBERS)?, first..=last, found)
    }

    /// Visits the terms of a word, or of all the words that start with it.
    fn for_each_term(
        &self,
        word: &[u8],
        is_prefix: bool,
        slots: Slots,
        mut visit: impl FnMut(Slot, &TermInfo) -> io::Result<()>,
    ) -> io::Result<()> {
        // No byte of UTF-8 is the greatest.
        let last = [word, &[if is_prefix { u8::MAX } else { Slot::ABOVE }]].concat();
        self.stream(&*self.reader.dictionary(WORDS)?, word.to_vec()..=last, |spelled, term| {
            let (_, slot, _) = Slot::find(spelled).ok_or(io::ErrorKind::InvalidData)?;
            if slots.contain(slot) { visit(slot, term) } else { Ok(()) }
        })
    }

    /// The terms of `words`, in each slot that has them all.
    fn terms_by_slot(
        &self,
        words: &[&[u8]],
        slots: Slots,
    ) -> io::Result<HashMap<Slot, Vec<TermInfo>>> {
        let mut by_slot = HashMap::<Slot, Vec<TermInfo>>::new();
        for (before, word) in words.iter().enumerate() {
            self.for_each_term(word, false, slots, |slot, term| {
                by_slot.entry(slot).or_default().push(term.clone());
                Ok(())
            })?;
            by_slot.retain(|_, terms| terms.len() > before);
            if by_slot.is_empty() {
                break;
            }
        }
        Ok(by_slot)
    }

    fn add_phrase(
        &self,
        words: &[Vec<u8>],
        ends_in_prefix: bool,
        slots: Slots,
        within: &Docs,
        found: &mut Docs,
    ) -> io::Result<()> {
        let (whole, prefix) = words.split_at(words.len() - usize::from(ends_in_prefix));
        let mut distinct = Vec::from_iter(whole.iter().map(Vec::as_slice));
        distinct.sort_unstable();
        distinct.dedup();
        let index_of = |word: &Vec<u8>| distinct.partition_point(|it| *it < &word[..]);
        let mut sequence = Vec::from_iter(whole.iter().map(index_of));
        let (index, by_slot) =
            (self.reader.dictionary(WORDS)?, self.terms_by_slot(&distinct, slots)?);
        let Some(prefix) = prefix.first().filter(|_| !by_slot.is_empty()) else {
            return by_slot.values().try_for_each(|terms| {
                phrase::find(open(&index, terms)?, &sequence, within, found, self.patience)
            });
        };

        // The rarest of the whole words rules most of the prefix's terms out, and cheaply.
        let mut candidates = Docs::none_of(self.reader.docs);
        for rarest in by_slot.values().filter_map(|it| it.iter().min_by_key(|term| term.doc_freq)) {
            for_each_doc(&index, rarest, |doc| candidates.insert(doc))?;
        }
        candidates.keep_only(within);
        let mut opened = HashMap::new();
        sequence.push(distinct.len());
        self.for_each_term(prefix, true, slots, |slot, last| {
            let Some(terms) = by_slot.get(&slot) else { return Ok(()) };
            let mut could_add = false;
            for_each_doc(&index, last, |doc| {
                could_add |= candidates.contains(doc) && !found.contains(doc)
            })?;
            if !could_add {
                return Ok(());
            }
            let mut postings =
                opened.get(&slot).cloned().map_or_else(|| open(&index, terms), Ok)?;
            if opened.len() < MAX_OPEN_SLOTS {
                opened.entry(slot).or_insert_with(|| postings.clone());
            }
            postings.append(&mut open(&index, std::slice::from_ref(last))?);
            phrase::find(postings, &sequence, &candidates, found, self.patience)
        })
    }
}
