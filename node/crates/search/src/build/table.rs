//! Gives each distinct term a number.

use std::{hash::BuildHasher, hint::black_box};

use foldhash::fast::RandomState;

use crate::{piece::terms::Slot, words::Word};

const MIN_PLACES: usize = 1 << 10;

/// A word or a number, in a slot.
#[derive(Clone, Copy, Default)]
pub struct Term {
    pub head: u128,
    /// The field's number so far, doubled, plus one for a slot of numbers.
    slot: u32,
    pub occurrences: u32,
    tail_start: u32,
    tail_len: u32,
}

impl Term {
    /// `ranks` gives each field its number in the piece.
    pub fn slot(&self, ranks: &[u32]) -> Slot {
        Slot { is_number: self.slot % 2 == 1, field: ranks[self.slot as usize / 2] }
    }
}

/// It outgrows the processor's caches, so it looks terms up in batches: the memory of all is asked for
/// first, and arrives side by side. A general hash table would wait for each in turn.
pub struct Table {
    pub terms: Vec<Term>,
    /// What words have beyond their heads. A repeat is stored too, since it is not yet known to be one.
    tails: Vec<u8>,
    /// Zero, or a term's number plus one. The bits that no number needs are those of its hash.
    places: Vec<u32>,
    hasher: RandomState,
    hashes: Vec<u64>,
}

impl Default for Table {
    fn default() -> Self {
        let (terms, tails, hasher, hashes) = Default::default();
        Self { terms, tails, places: vec![0; MIN_PLACES], hasher, hashes }
    }
}

impl Table {
    pub fn tail_bytes(&self) -> usize {
        self.tails.len()
    }

    pub fn clear(&mut self) {
        self.terms.clear();
        self.tails.clear();
        self.places.fill(0);
    }

    #[inline]
    pub fn term(&mut self, word: Word<'_>, slot: Slot) -> Term {
        let (tail_start, tail_len) = (self.tails.len() as u32, word.tail.len() as u32);
        if tail_len > 0 {
            self.tails.extend_from_slice(word.tail);
        }
        let slot = slot.field * 2 + u32::from(slot.is_number);
        Term { head: word.head, slot, occurrences: 1, tail_start, tail_len }
    }

    #[inline]
    pub fn word(&self, term: &Term) -> Word<'_> {
        let tail = &self.tails[term.tail_start as usize..][..term.tail_len as usize];
        Word { head: term.head, tail }
    }

    #[inline]
    fn hash(&self, term: &Term) -> u64 {
        match term.tail_len {
            0 => self.hasher.hash_one((term.head, term.slot)),
            _ => self.hasher.hash_one((term.head, term.slot, self.word(term).tail)),
        }
    }

    fn grow(&mut self, terms: usize) {
        self.places = vec![0; (4 * terms).next_power_of_two()];
        let mask = self.places.len() - 1;
        for (term, number) in self.terms.iter().zip(1..) {
            let hash = self.hash(term);
            let mut at = (hash >> 32) as usize & mask;
            while self.places[at] != 0 {
                at = (at + 1) & mask;
            }
            self.places[at] = hash as u32 & !(mask as u32) | number;
        }
    }

    /// Counts an occurrence of each of `batch`, and visits their numbers in order.
    #[inline]
    pub fn count(&mut self, batch: &[Term], mut visit: impl FnMut(u32)) {
        if 3 * (self.terms.len() + batch.len()) > self.places.len() {
            self.grow(self.terms.len() + batch.len());
        }
        let (mask, mut hashes) = (self.places.len() - 1, std::mem::take(&mut self.hashes));
        hashes.clear();
        hashes.extend(batch.iter().map(|term| self.hash(term)));
        let first_place = |hash: &u64| self.places[(hash >> 32) as usize & mask] as usize;
        black_box(hashes.iter().map(first_place).fold(0, |all, it| all ^ it));
        if !self.terms.is_empty() {
            let likely = |hash| self.terms[(first_place(hash) & mask).saturating_sub(1)].slot;
            black_box(hashes.iter().map(likely).fold(0, |all, it| all ^ it));
        }
        for (term, &hash) in batch.iter().zip(&hashes) {
            visit(self.count_one(term, hash, mask));
        }
        self.hashes = hashes;
    }

    #[inline(always)]
    fn count_one(&mut self, term: &Term, hash: u64, mask: usize) -> u32 {
        let (mut at, mark) = ((hash >> 32) as usize & mask, hash as u32 & !(mask as u32));
        while self.places[at] != 0 {
            let number = (self.places[at] ^ mark) - 1;
            if let Some(known) = self.terms.get(number as usize)
                && (known.head, known.slot, known.tail_len) == (term.head, term.slot, term.tail_len)
                && (term.tail_len == 0 || self.word(known).tail == self.word(term).tail)
            {
                self.terms[number as usize].occurrences += 1;
                return number;
            }
            at = (at + 1) & mask;
        }
        self.terms.push(*term);
        self.places[at] = mark | self.terms.len() as u32;
        self.terms.len() as u32 - 1
    }
}
