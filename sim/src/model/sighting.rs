//! What a reader saw while commits were in flight. It is checked once their outcomes are known,
//! after a crash too, which is how phantoms are caught.

use std::ops::Range;

use bytes::Bytes;
use stripelog_engine::{Entry, Offset, TimeRange};

use super::{LogUid, State, Violation, ensure};

#[derive(Clone)]
pub(crate) enum Sighting {
    /// These are all the entries in `offsets` that overlap `times`.
    Entries {
        log: LogUid,
        offsets: Range<Offset>,
        times: TimeRange,
        entries: Vec<Entry>,
    },
    /// The log had come at least this far.
    Bounds {
        log: LogUid,
        start: Offset,
        end: Offset,
    },
    Deleted(LogUid),
    /// These offsets have no records.
    Gap {
        log: LogUid,
        offsets: Range<Offset>,
    },
    /// The key had this value at `version` or later.
    Key {
        key: String,
        version: usize,
        value: Option<Bytes>,
    },
    /// The blob had this length, and these bytes at `at`, at `version` or later.
    Blob {
        name: String,
        version: usize,
        len: u64,
        at: usize,
        bytes: Bytes,
    },
    NoBlob {
        name: String,
        version: usize,
    },
}

impl Sighting {
    pub fn check(&self, state: &State) -> Result<(), Violation> {
        match self {
            Self::Entries { log: uid, offsets, times, entries } => {
                let log = &state.logs[uid];
                let mut seen = entries.iter().peekable();
                for (at, expected) in
                    log.after(offsets.start).iter().take_while(|(at, _)| *at < offsets.end)
                {
                    let is_wanted = expected.known_times().map(|known| known.overlaps(*times));
                    match seen.next_if(|entry| entry.offset == *at) {
                        Some(entry) => {
                            let is_right = expected.matches(entry) && entry.times.overlaps(*times);
                            ensure!(is_right, "a reader got a wrong entry at {at} of log #{uid}");
                            expected.arrived.set(Some(entry.arrived));
                        }
                        None => ensure!(
                            is_wanted != Some(true) && *times != TimeRange::ALL,
                            "a reader skipped offset {at} of log #{uid}"
                        ),
                    }
                }
                let phantom = seen.next().map(Entry::offsets);
                ensure!(
                    phantom.is_none(),
                    "a reader saw {phantom:?} of log #{uid}, which is not there"
                );
            }
            Self::Bounds { log: uid, start, end } => {
                let log = &state.logs[uid];
                let is_kept = *start <= log.latest_start(state.now()) && *end <= log.end;
                ensure!(
                    is_kept,
                    "log #{uid} was seen as {start}..{end}, but is {}..{}",
                    log.start,
                    log.end
                );
            }
            Self::Gap { log: uid, offsets } => {
                let mut gaps = state.logs[uid].gaps.iter();
                let is_gap = gaps.any(|gap| gap.start <= offsets.start && gap.end == offsets.end);
                ensure!(is_gap, "a reader was told that log #{uid} skips {offsets:?}");
            }
            Self::Deleted(uid) => {
                ensure!(state.logs[uid].is_deleted, "log #{uid} was seen deleted, but is not")
            }
            Self::Key { key, version, value } => {
                let was_so = state.keys.since(key, *version).any(|had| had == value.as_ref());
                ensure!(was_so, "a reader got a stale or phantom value of key {key}");
            }
            Self::Blob { name, version, len, at, bytes } => {
                let mut versions = state.blobs.since(name, *version).flatten();
                let was_so =
                    versions.any(|had| had.len() as u64 == *len && had[*at..].starts_with(bytes));
                ensure!(was_so, "a reader got wrong bytes at {at} of blob {name}");
            }
            Self::NoBlob { name, version } => {
                let was_so = state.blobs.since(name, *version).any(|had| had.is_none());
                ensure!(was_so, "a reader did not find blob {name}");
            }
        }
        Ok(())
    }
}
