//! The distinct terms that a builder has met for one dictionary, and where it met them.

use std::{hash::BuildHasher, io};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use tantivy::postings::FieldSerializer;

use crate::{number::Number, piece::terms::Slot, words::Word};

/// A term, its place in the table, and what sorting and writing it take.
const TERM_BYTES: usize = size_of::<Term>() + 48;
/// Once as it came, once sorted, and once written.
const OCCURRENCE_BYTES: usize = 2 * size_of::<[u32; 2]>() + 2;

/// A word or a number, in a slot.
struct Term {
    head: u128,
    /// The field's number so far, doubled, plus one for a slot of numbers.
    slot: u32,
    occurrences: u32,
    tail_start: u32,
    tail_len: u32,
}

impl Term {
    #[inline]
    fn word<'a>(&self, tails: &'a [u8]) -> Word<'a> {
        Word { head: self.head, tail: &tails[self.tail_start as usize..][..self.tail_len as usize] }
    }

    fn slot(&self, ranks: &[u32]) -> Slot {
        Slot { is_number: self.slot % 2 == 1, field: ranks[self.slot as usize / 2] }
    }
}

/// Which dictionary it is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Words,
    Numbers,
}

/// Keeps its buffers from one piece to the next.
#[derive(Default)]
pub struct Vocabulary {
    terms: Vec<Term>,
    tails: Vec<u8>,
    table: HashTable<u32>,
    hasher: RandomState,
    /// A term's number and its position, in the order met.
    met: Vec<[u32; 2]>,
    /// Where each record ends in that.
    doc_ends: Vec<u32>,
    /// For each term in order, bits to sort by and then its number.
    order: Vec<u128>,
    /// Where each term's next occurrence goes in `sorted`.
    places: Vec<u32>,
    /// A record and a position, in the order of their terms.
    sorted: Vec<[u32; 2]>,
}

#[inline]
fn hash(hasher: &RandomState, word: Word<'_>, slot: u32) -> u64 {
    match word.tail {
        [] => hasher.hash_one((word.head, slot)),
        tail => hasher.hash_one((word.head, slot, tail)),
    }
}

impl Vocabulary {
    pub fn bytes(&self) -> usize {
        self.terms.len() * TERM_BYTES + 2 * self.tails.len() + self.met.len() * OCCURRENCE_BYTES
    }

    pub fn occurrences(&self) -> usize {
        self.met.len()
    }

    #[inline]
    pub fn meet(&mut self, word: Word<'_>, slot: Slot, position: u32) {
        let Self { terms, tails, table, hasher, .. } = self;
        let slot = slot.field * 2 + u32::from(slot.is_number);
        let is_it = |&number: &u32| {
            let term = &terms[number as usize];
            (term.head, term.slot, term.tail_len as usize) == (word.head, slot, word.tail.len())
                && (word.tail.is_empty() || term.word(tails).tail == word.tail)
        };
        let hashed = hash(hasher, word, slot);
        let number = table.find(hashed, is_it).copied().unwrap_or_else(|| {
            let number = terms.len() as u32;
            let (tail_start, tail_len) = (tails.len() as u32, word.tail.len() as u32);
            terms.push(Term { head: word.head, slot, occurrences: 0, tail_start, tail_len });
            tails.extend_from_slice(word.tail);
            table.insert_unique(hashed, number, |&number| {
                let term = &terms[number as usize];
                hash(hasher, term.word(tails), term.slot)
            });
            number
        });
        terms[number as usize].occurrences += 1;
        self.met.push([number, position]);
    }

    #[inline]
    pub fn meet_number(&mut self, number: Number, slot: Slot) {
        self.meet(Word { head: number.0, tail: &[] }, slot, 0);
    }

    pub fn end_record(&mut self) {
        self.doc_ends.push(self.met.len() as u32);
    }

    pub fn clear(&mut self) {
        self.terms.clear();
        self.tails.clear();
        self.table.clear();
        self.met.clear();
        self.doc_ends.clear();
    }

    /// Plain integers sort fastest, and their leading 96 bits leave few ties.
    fn sort_terms(&mut self, kind: Kind, ranks: &[u32]) {
        let Self { terms, tails, order, .. } = self;
        order.clear();
        order.extend(terms.iter().zip(0u32..).map(|(term, number)| {
            let Slot { is_number, field } = term.slot(ranks);
            let bits = match kind {
                Kind::Words => term.head.swap_bytes(),
                Kind::Numbers => {
                    u128::from(is_number) << 127 | u128::from(field) << 96 | term.head >> 32
                }
            };
            bits >> 32 << 32 | u128::from(number)
        }));
        order.sort_unstable();
        for ties in order.chunk_by_mut(|left, right| left >> 32 == right >> 32) {
            ties.sort_unstable_by_key(|&key| {
                let term = &terms[key as u32 as usize];
                let head = if kind == Kind::Words { term.head.swap_bytes() } else { term.head };
                (head, term.word(tails).tail, term.slot(ranks))
            });
        }
    }

    fn sort_occurrences(&mut self) {
        self.places.resize(self.terms.len(), 0);
        let mut end = 0;
        for number in self.order.iter().map(|&key| key as u32 as usize) {
            self.places[number] = end;
            end += self.terms[number].occurrences;
        }
        self.sorted.resize(self.met.len().max(self.sorted.len()), [0; 2]);
        let mut start = 0;
        for (&end, doc) in self.doc_ends.iter().zip(0..) {
            for &[number, position] in &self.met[start..end as usize] {
                let place = &mut self.places[number as usize];
                self.sorted[*place as usize] = [doc, position];
                *place += 1;
            }
            start = end as usize;
        }
    }

    /// `ranks` gives each field its number in the piece.
    pub fn write(
        &mut self,
        kind: Kind,
        ranks: &[u32],
        out: &mut FieldSerializer<'_>,
    ) -> io::Result<()> {
        self.sort_terms(kind, ranks);
        self.sort_occurrences();
        let (mut rest, mut spelled, mut steps) = (&self.sorted[..], Vec::new(), Vec::new());
        for term in self.order.iter().map(|&key| &self.terms[key as u32 as usize]) {
            spelled.clear();
            match kind {
                Kind::Words => {
                    term.word(&self.tails).write(&mut spelled);
                    term.slot(ranks).write(&mut spelled);
                }
                Kind::Numbers => term.slot(ranks).write_with(Number(term.head), &mut spelled),
            }
            out.new_term(&spelled, 0, kind == Kind::Words)?;
            let occurrences;
            (occurrences, rest) = rest.split_at(term.occurrences as usize);
            for in_doc in occurrences.chunk_by(|left, right| left[0] == right[0]) {
                if let [[doc, position]] = *in_doc {
                    out.write_doc(doc, 1, &[position]);
                    continue;
                }
                steps.clear();
                steps.push(in_doc[0][1]);
                steps.extend(in_doc.windows(2).map(|pair| pair[1][1] - pair[0][1]));
                out.write_doc(in_doc[0][0], steps.len() as u32, &steps);
            }
            out.close_term()?;
        }
        Ok(())
    }
}
