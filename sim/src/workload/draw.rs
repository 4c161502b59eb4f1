//! Draws the contents of commits.

use std::{cell::Cell, rc::Rc, sync::LazyLock, time::Duration};

use bytes::Bytes;
use fastrand::Rng;
use stripelog_engine::{Offset, Retention, TimeRange, Timestamp};

use crate::{
    Work,
    model::{Action, LogUid, ModelEntry, Policy, State},
    nemesis::LONGEST_SPELL,
    plan::spread,
};

const NAMES: u8 = 5;
const LARGEST_BYTES: u64 = 96 << 10;

/// Slices of this cost nothing to make, and two of any length are almost never equal.
static NOISE: LazyLock<Bytes> = LazyLock::new(|| {
    let mut noise = vec![0; 4 << 20];
    Rng::with_seed(0).fill(&mut noise);
    Bytes::from_static(noise.leak())
});

pub(super) fn bytes(rng: &mut Rng, least: u64, most: u64) -> Bytes {
    let len =
        if least == 0 && rng.u8(..32) == 0 { 0 } else { spread(rng, least.max(1), most) as usize };
    let start = rng.usize(..NOISE.len() - len);
    NOISE.slice(start..start + len)
}

pub(super) fn blob_bytes(rng: &mut Rng) -> Bytes {
    bytes(rng, 0, LARGEST_BYTES)
}

pub(super) fn name(rng: &mut Rng, kind: &str) -> String {
    format!("{kind}{}", rng.u8(..NAMES))
}

/// Mostly from a few hundred values, in no order, and sometimes absurd.
pub(super) fn times(rng: &mut Rng) -> TimeRange {
    let mut time = || match rng.u8(..24) {
        0 => i64::MIN,
        1 => i64::MAX,
        2 => rng.i64(..),
        _ => rng.i64(-100..300),
    };
    let (one, other) = (time(), time());
    let min = one.min(other);
    TimeRange { min: Timestamp(min), max: Timestamp(if rng.bool() { min } else { one.max(other) }) }
}

pub(super) fn work(rng: &mut Rng, weights: &[(Work, u32)]) -> Work {
    let mut left = rng.u32(..weights.iter().map(|(_, weight)| weight).sum::<u32>().max(1));
    let mut is_it = |weight: u32| left.checked_sub(weight).inspect(|&rest| left = rest).is_none();
    weights.iter().find(|&&(_, weight)| is_it(weight)).map_or(Work::Pause, |&(work, _)| work)
}

pub(super) fn entry(rng: &mut Rng, work: Work) -> Rc<ModelEntry> {
    let (least, most) = match work {
        Work::LargeAppend => (4 << 10, LARGEST_BYTES),
        Work::Burst => (3000, 4000),
        _ => (0, 4 << 10),
    };
    Rc::new(ModelEntry {
        data: bytes(rng, least, most),
        records: if work == Work::InvalidAppend { 0 } else { spread(rng, 1, 8) as u32 },
        tag: if rng.bool() { 0 } else { rng.u8(..) },
        times: rng.bool().then(|| times(rng)),
        arrived: Cell::new(None),
        acknowledged: Cell::new(None),
        submitted: Cell::default(),
        is_copied: work == Work::CopyEntries,
    })
}

/// The actions for a kind of work, on `log` if it needs one, if the state will be `hoped_for`.
pub(super) fn actions(
    rng: &mut Rng,
    work: Work,
    log: Option<LogUid>,
    hoped_for: &State,
) -> Vec<Action> {
    let is_wrong = rng.u8(..8) == 0;
    let log = log.and_then(|uid| Some((uid, hoped_for.logs.get(&uid)?)));
    let action = match (work, log) {
        (Work::Append | Work::LargeAppend | Work::Burst | Work::InvalidAppend, Some((log, _))) => {
            Action::Append { log, entry: entry(rng, work), expected_end: None }
        }
        (Work::ConditionalAppend, Some((log, state))) => {
            let expected_end = Some(state.end + u64::from(is_wrong));
            Action::Append { log, entry: entry(rng, work), expected_end }
        }
        (Work::Seal, Some((log, _))) => Action::Seal(log),
        (Work::Trim, Some((log, state))) if is_wrong => Action::Trim(log, state.end + rng.u64(..2)),
        (Work::Trim, Some((log, state))) => Action::Trim(log, Offset(rng.u64(..=state.end.0))),
        (Work::Skip, Some((log, state))) => {
            Action::Skip(log, Offset(state.end.0.saturating_sub(2) + spread(rng, 1, 64)))
        }
        (Work::Retain, Some((log, _))) => {
            let age = rng
                .bool()
                .then(|| Duration::from_millis(spread(rng, 1, LONGEST_SPELL.as_millis() as u64)));
            let bytes = rng.bool().then(|| spread(rng, 1, 256 << 10) - 1);
            Action::Retain(
                log,
                Rc::new(Policy {
                    retention: Retention { age, bytes },
                    acknowledged: Cell::new(None),
                }),
            )
        }
        (Work::DeleteLog, Some((log, _))) => Action::DeleteLog(log),
        (Work::Key, _) => {
            // Sometimes many, so that keys fill their share of memory.
            let key =
                if rng.u8(..4) == 0 { format!("key/{}", rng.u8(..)) } else { name(rng, "key") };
            let most = if rng.u8(..8) == 0 { 24 << 10 } else { 64 };
            let set = Action::SetKey(key.clone(), (rng.u8(..5) > 0).then(|| bytes(rng, 0, most)));
            let expected = hoped_for.keys.get(&key).filter(|_| !is_wrong).cloned();
            return rng
                .bool()
                .then_some(Action::ExpectKey(key, expected))
                .into_iter()
                .chain([set])
                .collect();
        }
        (Work::PutBlob, _) => {
            let name = name(rng, "blob");
            let replace = (hoped_for.blobs.get(&name).is_some() && !is_wrong)
                .then(|| Action::SetBlob(name.clone(), None));
            return replace
                .into_iter()
                .chain([Action::SetBlob(name, Some(blob_bytes(rng)))])
                .collect();
        }
        (Work::DeleteBlob, _) => Action::SetBlob(name(rng, "blob"), None),
        _ => return Vec::new(),
    };
    vec![action]
}
