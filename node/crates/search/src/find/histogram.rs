//! Counts times in buckets that widen as the times spread, so that one pass is enough.

use std::collections::BTreeMap;

use crate::{Histogram, limits::MAX_BUCKETS};

const MILLISECOND: i64 = 1000;
/// From a millisecond to a day, by way of 1, 5, 10 and 30 seconds and minutes, and 1, 3, 6 and 12 hours.
/// Each width is a multiple of the one before, and past a day they double.
const FACTORS: [i64; 18] = [5, 2, 5, 2, 5, 2, 5, 2, 3, 2, 5, 2, 3, 2, 3, 2, 2, 2];
/// The widest buckets that there can be need this many for all times.
const MIN_BUCKETS: usize = 4;

pub struct Buckets {
    max: i64,
    step: i64,
    widenings: usize,
    /// By their number, counted from the Unix epoch.
    counts: BTreeMap<i64, u64>,
}

impl Buckets {
    pub fn new(max: usize) -> Self {
        let max = max.clamp(MIN_BUCKETS, MAX_BUCKETS) as i64;
        Self { max, step: MILLISECOND, widenings: 0, counts: BTreeMap::new() }
    }

    pub fn are_together(&self, left: i64, right: i64) -> bool {
        left.div_euclid(self.step) == right.div_euclid(self.step)
    }

    fn bounds(&self) -> Option<(i64, i64)> {
        Some((*self.counts.first_key_value()?.0, *self.counts.last_key_value()?.0))
    }

    pub fn add(&mut self, time: i64, count: u64) {
        *self.counts.entry(time.div_euclid(self.step)).or_default() += count;
        while self.bounds().is_some_and(|(first, last)| last - first >= self.max) {
            let factor = FACTORS.get(self.widenings).copied().unwrap_or(2);
            (self.step, self.widenings) = (self.step * factor, self.widenings + 1);
            for (number, count) in std::mem::take(&mut self.counts) {
                *self.counts.entry(number.div_euclid(factor)).or_default() += count;
            }
        }
    }

    pub fn finish(self) -> Histogram {
        let (first, last) = self.bounds().unwrap_or((0, -1));
        let counts = (first..=last).map(|it| self.counts.get(&it).copied().unwrap_or(0)).collect();
        Histogram { start: first.saturating_mul(self.step), step: self.step, counts }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: i64 = 3_600_000 * MILLISECOND;

    #[test]
    fn widths_are_round_and_reach_every_time() {
        let mut buckets = Buckets::new(30);
        (0..24).for_each(|hour| buckets.add(hour * HOUR + 7, 2));
        assert_eq!(buckets.finish(), Histogram { start: 0, step: HOUR, counts: vec![2; 24] });

        let mut buckets = Buckets::new(0);
        [i64::MIN, i64::MAX].into_iter().for_each(|time| buckets.add(time, 1));
        assert_eq!(buckets.finish().counts, [1, 0, 0, 1]);
    }
}
