//! What is known of a piece without reading it.

use prost::Message;
use tantivy_bitpacker::minmax;

use super::column::BLOCK_DOCS;

/// In microseconds.
const HOUR: i64 = 3_600_000_000;
const MAX_SPANS: usize = 8;

/// From one time to another, both included.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Span {
    #[prost(sint64, tag = "1")]
    pub min: i64,
    #[prost(sint64, tag = "2")]
    pub max: i64,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct Description {
    /// It covers the offsets from here to `end`, though some of them may have no record.
    #[prost(uint64, tag = "1")]
    pub start: u64,
    #[prost(uint64, tag = "2")]
    pub end: u64,
    #[prost(uint32, tag = "3")]
    pub docs: u32,
    /// The lengths of its files, which follow each other in its blob.
    #[prost(uint64, repeated, tag = "4")]
    pub file_bytes: Vec<u64>,
    /// They hold the times of all its records, in order. With only one, a single record dated 2100
    /// would put the piece in the way of every search.
    #[prost(message, repeated, tag = "5")]
    pub spans: Vec<Span>,
    /// The hour of its median record, counted from the Unix epoch.
    #[prost(sint64, tag = "6")]
    pub hour: i64,
    /// How many words it holds, repeats included.
    #[prost(uint64, tag = "7")]
    pub words: u64,
    /// How many of its records the store could not read.
    #[prost(uint64, tag = "8")]
    pub lost: u64,
    /// How many have more words than were indexed.
    #[prost(uint64, tag = "9")]
    pub cut: u64,
}

impl Description {
    pub fn bytes(&self) -> usize {
        self.file_bytes.iter().fold(0, |sum, &bytes| sum.saturating_add(bytes as usize))
    }

    /// How many records a search of it may miss.
    pub fn unindexed(&self) -> u64 {
        self.lost + self.cut
    }

    /// No record within `since..=until` is newer than this. `None` if there is none.
    pub fn newest_within(&self, since: i64, until: i64) -> Option<i64> {
        let span = self.spans.iter().rfind(|span| span.min <= until && since <= span.max)?;
        Some(span.max.min(until))
    }

    /// Takes note of the records' times, and reorders them.
    pub fn set_times(&mut self, times: &mut [i64]) {
        for block in times.chunks(BLOCK_DOCS) {
            match minmax(block.iter().copied()) {
                Some((min, max)) if max.saturating_sub(min) < HOUR => self.cover(Span { min, max }),
                _ => block.iter().for_each(|&time| self.cover(Span { min: time, max: time })),
            }
        }
        if !times.is_empty() {
            self.hour = times.select_nth_unstable(times.len() / 2).1.div_euclid(HOUR);
        }
    }

    fn cover(&mut self, new: Span) {
        let spans = &mut self.spans;
        let at = spans.partition_point(|span| span.min <= new.min);
        if at > 0 && new.max <= spans[at - 1].max {
            return;
        }
        spans.insert(at, new);
        while let Some((gap, at)) =
            (1..spans.len()).map(|at| (spans[at].min.saturating_sub(spans[at - 1].max), at)).min()
            && (gap < HOUR || spans.len() > MAX_SPANS)
        {
            let joined = spans.remove(at);
            spans[at - 1].max = joined.max.max(spans[at - 1].max);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absurd_times_leave_other_hours_free() {
        let mut times = Vec::from_iter(100 * HOUR..100 * HOUR + 5000);
        (times[7], times[3000]) = (i64::MAX, i64::MIN);
        let mut description = Description::default();
        description.set_times(&mut times);
        assert_eq!(description.hour, 100);
        assert_eq!(description.newest_within(101 * HOUR, 999 * HOUR), None);
        assert_eq!(description.newest_within(0, 999 * HOUR), Some(100 * HOUR + 4999));
    }

    #[test]
    fn scattered_times_take_few_spans() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut times = Vec::from_iter((0..5000).map(|_| rng.i64(..)));
        let mut description = Description::default();
        description.set_times(&mut times);
        assert_eq!(description.spans.len(), MAX_SPANS);
        assert!(times.iter().all(|&time| description.newest_within(time, time) == Some(time)));
    }
}
