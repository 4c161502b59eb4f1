//! A set of a piece's records.

use std::ops::Range;

use crate::piece::BLOCK_DOCS;

const BITS: u32 = u64::BITS;
const BLOCK_WORDS: usize = BLOCK_DOCS / BITS as usize;

/// A bit for each. Sets that meet are of one piece.
#[derive(Clone)]
pub struct Docs(Vec<u64>);

impl Docs {
    pub fn none_of(docs: u32) -> Self {
        Self(vec![0; (docs as usize).div_ceil(BLOCK_DOCS) * BLOCK_WORDS])
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    #[inline]
    pub fn contains(&self, doc: u32) -> bool {
        self.0.get((doc / BITS) as usize).is_some_and(|word| word >> (doc % BITS) & 1 == 1)
    }

    #[inline]
    pub fn insert(&mut self, doc: u32) {
        if let Some(word) = self.0.get_mut((doc / BITS) as usize) {
            *word |= 1 << (doc % BITS);
        }
    }

    pub fn insert_range(&mut self, Range { mut start, end }: Range<u32>) {
        while start < end {
            let len = (end - start).min(BITS - start % BITS);
            self.0[(start / BITS) as usize] |= u64::MAX >> (BITS - len) << (start % BITS);
            start += len;
        }
    }

    pub fn keep_only(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= other);
    }

    pub fn remove_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= !other);
    }

    fn block(&self, number: usize) -> &[u64] {
        &self.0[number * BLOCK_WORDS..][..BLOCK_WORDS]
    }

    pub fn count_in_block(&self, number: usize) -> u64 {
        self.block(number).iter().map(|word| u64::from(word.count_ones())).sum()
    }

    /// Visits those of a block, the last first.
    #[inline]
    pub fn for_each_in_block(&self, number: usize, mut visit: impl FnMut(u32)) {
        for (at, mut word) in self.block(number).iter().copied().enumerate().rev() {
            while let Some(bit) = word.checked_ilog2() {
                visit((number * BLOCK_WORDS + at) as u32 * BITS + bit);
                word ^= 1 << bit;
            }
        }
    }
}
