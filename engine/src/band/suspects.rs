//! Rows in which reads have met damage, and which wait for repair.

use std::{cell::RefCell, collections::BTreeMap, ops::Range};

use crate::format::BandId;

/// A scrub finds the rest.
const MAX_RANGES: usize = 4096;

#[derive(Default)]
pub(crate) struct Suspects {
    /// The end of each range, by its band and its start.
    ranges: RefCell<BTreeMap<(BandId, u32), u32>>,
}

impl Suspects {
    pub(super) fn add(&self, band: BandId, rows: Range<u32>) {
        let mut ranges = self.ranges.borrow_mut();
        if ranges.len() < MAX_RANGES {
            let end = ranges.entry((band, rows.start)).or_default();
            *end = rows.end.max(*end);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.borrow().is_empty()
    }

    /// It stays until it is removed.
    pub fn first(&self) -> Option<(BandId, Range<u32>)> {
        self.ranges.borrow().first_key_value().map(|(&(band, start), &end)| (band, start..end))
    }

    pub fn remove(&self, band: BandId, rows: Range<u32>) {
        self.ranges.borrow_mut().remove(&(band, rows.start));
    }
}
