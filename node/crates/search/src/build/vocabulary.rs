//! The terms that a builder has met for one dictionary, and where it met them.

use std::io;

use tantivy::postings::FieldSerializer;

use super::table::{Table, Term};
use crate::{number::Number, piece::terms::Slot, words::Word};

/// A term, its places in the table, and what sorting and writing it take.
const TERM_BYTES: usize = size_of::<Term>() + 56;
/// Once as it came, once sorted, and once written.
const OCCURRENCE_BYTES: usize = 2 * size_of::<[u32; 2]>() + 2;
/// How many terms are fetched from memory at once.
const BATCH: usize = 256;

/// Which dictionary it is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Words,
    Numbers,
}

/// Keeps its buffers from one piece to the next.
#[derive(Default)]
pub struct Vocabulary {
    table: Table,
    /// A term's number and its position, in the order met.
    met: Vec<[u32; 2]>,
    /// The terms of the last of those, which have no number yet.
    batch: Vec<Term>,
    /// Where each record ends in `met`.
    doc_ends: Vec<u32>,
    /// For each term in order, bits to sort by and then its number.
    order: Vec<u128>,
    /// Where each term's next occurrence goes in `sorted`.
    places: Vec<u32>,
    /// A record and a position, in the order of their terms.
    sorted: Vec<[u32; 2]>,
}

impl Vocabulary {
    pub fn bytes(&self) -> usize {
        let terms = self.table.terms.len() * TERM_BYTES + 2 * self.table.tail_bytes();
        terms + self.met.len() * OCCURRENCE_BYTES
    }

    pub fn occurrences(&self) -> usize {
        self.met.len()
    }

    #[inline(always)]
    pub fn meet(&mut self, word: Word<'_>, slot: Slot, position: u32) {
        self.batch.push(self.table.term(word, slot));
        self.met.push([0, position]);
        if self.batch.len() == BATCH {
            self.number_batch();
        }
    }

    pub fn meet_number(&mut self, number: Number, slot: Slot) {
        self.meet(Word { head: number.0, tail: &[] }, slot, 0);
    }

    fn number_batch(&mut self) {
        let mut at = self.met.len() - self.batch.len();
        self.table.count(&self.batch, |number| {
            self.met[at][0] = number;
            at += 1;
        });
        self.batch.clear();
    }

    pub fn end_record(&mut self) {
        self.doc_ends.push(self.met.len() as u32);
    }

    pub fn clear(&mut self) {
        self.table.clear();
        self.met.clear();
        self.batch.clear();
        self.doc_ends.clear();
    }

    /// Plain integers sort fastest, and their leading 96 bits leave few ties.
    fn sort_terms(&mut self, kind: Kind, ranks: &[u32]) {
        let Self { table, order, .. } = self;
        order.clear();
        order.extend(table.terms.iter().zip(0u32..).map(|(term, number)| {
            let Slot { is_number, field } = term.slot(ranks);
            let slot = u128::from(is_number) << 31 | u128::from(field);
            let bits = match kind {
                // A word of up to seven bytes leaves room for its slot, after a zero.
                Kind::Words if term.head >> 56 == 0 => term.head.swap_bytes() | slot << 32,
                Kind::Words => term.head.swap_bytes(),
                Kind::Numbers => slot << 96 | term.head >> 32,
            };
            bits >> 32 << 32 | u128::from(number)
        }));
        order.sort_unstable();
        for ties in order.chunk_by_mut(|left, right| left >> 32 == right >> 32) {
            ties.sort_unstable_by_key(|&key| {
                let term = &table.terms[key as u32 as usize];
                let head = if kind == Kind::Words { term.head.swap_bytes() } else { term.head };
                (head, table.word(term).tail, term.slot(ranks))
            });
        }
    }

    fn sort_occurrences(&mut self) {
        self.places.resize(self.table.terms.len(), 0);
        self.sorted.resize(self.met.len().max(self.sorted.len()), [0; 2]);
        let (places, sorted, mut end) = (&mut self.places[..], &mut self.sorted[..], 0);
        for number in self.order.iter().map(|&key| key as u32 as usize) {
            places[number] = end;
            end += self.table.terms[number].occurrences;
        }
        let mut start = 0;
        for (&end, doc) in self.doc_ends.iter().zip(0..) {
            for &[number, position] in &self.met[start..end as usize] {
                let place = places[number as usize];
                places[number as usize] = place + 1;
                sorted[place as usize] = [doc, position];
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
        self.number_batch();
        self.sort_terms(kind, ranks);
        self.sort_occurrences();
        let (mut rest, mut spelled, mut steps) = (&self.sorted[..], Vec::new(), Vec::new());
        for keys in self.order.chunks(BATCH) {
            self.batch.extend(keys.iter().map(|&key| self.table.terms[key as u32 as usize]));
            for term in self.batch.drain(..) {
                spelled.clear();
                match kind {
                    Kind::Words => {
                        self.table.word(&term).write(&mut spelled);
                        term.slot(ranks).write(&mut spelled);
                    }
                    Kind::Numbers => term.slot(ranks).write_with(Number(term.head), &mut spelled),
                }
                out.new_term(&spelled, 0, kind == Kind::Words)?;
                let occurrences;
                (occurrences, rest) = rest.split_at(term.occurrences as usize);
                write_postings(occurrences, &mut steps, out);
                out.close_term()?;
            }
        }
        Ok(())
    }
}

fn write_postings(occurrences: &[[u32; 2]], steps: &mut Vec<u32>, out: &mut FieldSerializer<'_>) {
    for in_doc in occurrences.chunk_by(|left, right| left[0] == right[0]) {
        if let [[doc, position]] = *in_doc {
            out.write_doc(doc, 1, &[position]);
            continue;
        }
        steps.clear();
        steps.push(in_doc[0][1]);
        steps.extend(in_doc.windows(2).map(|pair| pair[1][1] - pair[0][1]));
        out.write_doc(in_doc[0][0], steps.len() as u32, steps);
    }
}
