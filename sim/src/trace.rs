//! What happened in a run: a hash of it always, its text on request, and counts of rare events.

use std::{
    collections::BTreeMap,
    fmt::Debug,
    hash::{Hash, Hasher},
    time::Duration,
};

use rustc_hash::FxHasher;

/// How often each fault fired and each rare branch ran, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage(BTreeMap<&'static str, u64>);

impl Coverage {
    /// The count for `name`.
    pub fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    /// Adds the counts of another run.
    pub fn merge(&mut self, other: &Self) {
        for (name, count) in &other.0 {
            *self.0.entry(name).or_default() += count;
        }
    }
}

/// The record of one run.
#[derive(Clone, Default)]
pub struct Trace {
    hasher: FxHasher,
    /// The events as text, if that was asked for, each with whether it is an operation of a disk.
    pub lines: Option<Vec<(bool, String)>>,
    /// The counts of faults and rare branches.
    pub coverage: Coverage,
}

impl Trace {
    /// A hash of every event and its time.
    pub fn hash(&self) -> u64 {
        self.hasher.finish()
    }

    pub(crate) fn note(&mut self, now: Duration, is_io: bool, who: &str, event: impl Hash + Debug) {
        (now, who, &event).hash(&mut self.hasher);
        if let Some(lines) = &mut self.lines {
            let event = format!("{event:?}").replace('"', "");
            let event =
                event.strip_prefix('(').and_then(|it| it.strip_suffix(')')).unwrap_or(&event);
            lines.push((is_io, format!("{:>13.6}  {who:<8} {event}", now.as_secs_f64())));
        }
    }

    pub(crate) fn count(&mut self, name: &'static str) {
        *self.coverage.0.entry(name).or_default() += 1;
    }
}
