//! A histogram of how long appends take.

use std::time::Duration;

const FIRST_BOUND_MICROS: u64 = 64;
/// The last bound is a little over a minute.
const BOUNDS: usize = 21;

/// How long commits took, counted in buckets that double in width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Latencies {
    counts: [u64; BOUNDS + 1],
    total: Duration,
}

impl Latencies {
    /// Each bucket's upper bound, which the last lacks, and how many fell in it.
    pub fn buckets(&self) -> impl Iterator<Item = (Option<Duration>, u64)> {
        let bound = |at| (at < BOUNDS).then(|| Duration::from_micros(FIRST_BOUND_MICROS << at));
        self.counts.into_iter().enumerate().map(move |(at, count)| (bound(at), count))
    }

    /// The sum of all their times.
    pub fn total(&self) -> Duration {
        self.total
    }

    pub(crate) fn note(&mut self, time: Duration) {
        let widths = (time.as_micros() as u64).div_ceil(FIRST_BOUND_MICROS);
        self.counts[BOUNDS.min(widths.next_power_of_two().ilog2() as usize)] += 1;
        self.total += time;
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.counts.iter_mut().zip(other.counts).for_each(|(count, more)| *count += more);
        self.total += other.total;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_falls_in_the_first_bucket_that_holds_it() {
        for (micros, bound) in
            [(0, Some(64)), (64, Some(64)), (65, Some(128)), (1000, Some(1024)), (1 << 40, None)]
        {
            let mut latencies = Latencies::default();
            latencies.note(Duration::from_micros(micros));
            let filled: Vec<_> = latencies.buckets().filter(|(_, count)| *count > 0).collect();
            assert_eq!(filled, [(bound.map(Duration::from_micros), 1)]);
        }
    }
}
