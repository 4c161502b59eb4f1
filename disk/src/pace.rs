//! How fast a disk has been answering.

use std::time::Duration;

/// A disk lags once this many operations in a row were late, over this many times the limit. One
/// stall makes all that are in flight late together.
const LATE_RUN: u32 = 8;

/// Averages in which the last few operations weigh most.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    /// Of all operations.
    pub typical: Duration,
    /// Of reads. Zero before the first.
    pub typical_read: Duration,
    /// Whether every operation has been late for some time.
    pub is_lagging: bool,
    late_run: u32,
    late_since: Duration,
}

fn blend(average: &mut Duration, sample: Duration) {
    *average = if average.is_zero() { sample } else { (*average * 7 + sample) / 8 };
}

impl Pace {
    pub(crate) fn note(&mut self, now: Duration, took: Duration, limit: Duration, is_read: bool) {
        blend(&mut self.typical, took);
        if is_read {
            blend(&mut self.typical_read, took);
        }
        if self.late_run == 0 {
            self.late_since = now;
        }
        self.late_run = if took > limit { self.late_run.saturating_add(1) } else { 0 };
        self.is_lagging = self.late_run >= LATE_RUN && now - self.late_since >= limit * LATE_RUN;
    }
}
