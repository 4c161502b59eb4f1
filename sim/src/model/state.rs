//! A store without disks: what each commit does, and why it may be refused.

use std::{cell::Cell, collections::BTreeMap, ops::Range, rc::Rc, time::Duration};

use bytes::Bytes;
use stripelog_disk::Host;
use stripelog_engine::{Entry, Error, NewEntry, Offset, Retention, TimeRange, Timestamp};

use crate::World;

/// Tells logs of one name apart.
pub(crate) type LogUid = u32;

#[derive(Debug)]
pub(crate) struct ModelEntry {
    pub data: Bytes,
    pub records: u32,
    pub tag: u8,
    pub times: Option<TimeRange>,
    /// Chosen by the store, and fixed once anyone has seen it.
    pub arrived: Cell<Option<Timestamp>>,
    pub submitted: Cell<Duration>,
    pub acknowledged: Cell<Option<Duration>>,
    /// Whether it was packed with others, which puts off an automatic seal.
    pub is_copied: bool,
}

#[derive(Debug)]
pub(crate) struct Policy {
    pub retention: Retention,
    pub acknowledged: Cell<Option<Duration>>,
}

impl ModelEntry {
    pub fn to_new(&self) -> NewEntry {
        let entry = NewEntry::new(self.data.clone()).records(self.records).tag(self.tag);
        self.times.into_iter().fold(entry, NewEntry::times)
    }

    pub fn known_times(&self) -> Option<TimeRange> {
        self.times.or(self.arrived.get().map(TimeRange::at))
    }

    pub fn matches(&self, entry: &Entry) -> bool {
        (entry.records, entry.tag) == (self.records, self.tag)
            && entry.times == self.times.unwrap_or(TimeRange::at(entry.arrived))
            && self.arrived.get().is_none_or(|arrived| arrived == entry.arrived)
            && entry.data == self.data
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    CreateLog(LogUid, String),
    Append { log: LogUid, entry: Rc<ModelEntry>, expected_end: Option<Offset> },
    Seal(LogUid),
    Skip(LogUid, Offset),
    Retain(LogUid, Rc<Policy>),
    Trim(LogUid, Offset),
    DeleteLog(LogUid),
    SetKey(String, Option<Bytes>),
    ExpectKey(String, Option<Bytes>),
    SetBlob(String, Option<Bytes>),
}

impl Action {
    /// For the trace.
    pub fn describe(&self) -> (&'static str, String, u64) {
        let log = |uid| format!("log #{uid}");
        let len = |value: &Option<Bytes>| value.as_ref().map_or(0, |it| it.len() as u64);
        match self {
            Self::CreateLog(uid, name) => ("create", name.clone(), (*uid).into()),
            Self::Append { log: uid, entry, .. } => {
                ("append bytes", log(uid), entry.data.len() as u64)
            }
            Self::Seal(uid) => ("seal", log(uid), 0),
            Self::Skip(uid, end) => ("skip", log(uid), end.0),
            Self::Retain(uid, policy) => {
                ("retain", format!("{} {:?}", log(uid), policy.retention), 0)
            }
            Self::Trim(uid, before) => ("trim", log(uid), before.0),
            Self::DeleteLog(uid) => ("delete", log(uid), 0),
            Self::SetKey(key, value) => ("set key", key.clone(), len(value)),
            Self::ExpectKey(key, value) => ("expect key", key.clone(), len(value)),
            Self::SetBlob(name, None) => ("delete blob", name.clone(), 0),
            Self::SetBlob(name, data) => ("put blob", name.clone(), len(data)),
        }
    }
}

/// A log with all that it ever held.
#[derive(Clone, Default)]
pub(crate) struct ModelLog {
    pub name: String,
    pub is_deleted: bool,
    pub start: Offset,
    pub end: Offset,
    pub entries: Vec<(Offset, Rc<ModelEntry>)>,
    pub gaps: Vec<Range<Offset>>,
    /// Each retention that it has had, and how many entries it had when that was set.
    policies: Vec<(Rc<Policy>, usize)>,
    seals: Vec<Offset>,
    open_segment_bytes: u64,
}

impl ModelLog {
    fn seal(&mut self) {
        if self.seals.last() < Some(&self.end) {
            self.seals.push(self.end);
        }
        self.open_segment_bytes = 0;
    }

    /// `None` where the store's own doings may have moved the automatic ones.
    pub fn seals(&self) -> Option<Vec<Offset>> {
        let is_exact = !self.may_expire() && self.entries.iter().all(|(_, entry)| !entry.is_copied);
        is_exact.then(|| self.seals.iter().copied().filter(|&seal| seal > self.start).collect())
    }

    pub fn retention(&self) -> Retention {
        self.policies.last().map(|(policy, _)| policy.retention).unwrap_or_default()
    }

    pub fn may_expire(&self) -> bool {
        self.policies.iter().any(|(policy, _)| policy.retention != Retention::default())
    }

    /// The furthest that its trims and retentions may have moved its start by `now`.
    pub fn latest_start(&self, now: Duration) -> Offset {
        let each = self.policies.iter().enumerate().map(|(nth, (policy, _))| {
            let next = self.policies.get(nth + 1);
            let until = next.and_then(|(next, _)| next.acknowledged.get()).unwrap_or(now);
            let entries = &self.entries[..next.map_or(self.entries.len(), |&(_, count)| count)];
            let Retention { age, bytes } = policy.retention;
            let mut newer: u64 = entries.iter().map(|(_, entry)| entry.data.len() as u64).sum();
            let expired = entries.iter().take_while(|(_, entry)| {
                newer -= entry.data.len() as u64;
                age.is_some_and(|age| entry.submitted.get() + age <= until)
                    || bytes.is_some_and(|bytes| newer >= bytes)
            });
            let first_kept = self.entries.get(expired.count()).map_or(self.end, |&(at, _)| at);
            if policy.retention == Retention::default() { self.start } else { first_kept }
        });
        each.fold(self.start, Offset::max)
    }

    /// The entries that end after `offset`.
    pub fn after(&self, offset: Offset) -> &[(Offset, Rc<ModelEntry>)] {
        &self.entries[self.entries.partition_point(|(at, it)| *at + it.records.into() <= offset)..]
    }

    pub fn holds(&self, entry: &Entry) -> bool {
        self.after(entry.offset)
            .first()
            .is_some_and(|(at, it)| *at == entry.offset && it.matches(entry))
    }
}

/// Every value that each name has had, oldest first.
#[derive(Clone, Default)]
pub(crate) struct Histories(BTreeMap<String, Vec<Option<Bytes>>>);

impl Histories {
    pub fn get(&self, name: &str) -> Option<&Bytes> {
        self.0.get(name)?.last()?.as_ref()
    }

    pub fn current(&self) -> impl Iterator<Item = (&String, &Bytes)> {
        self.0.keys().filter_map(|name| Some((name, self.get(name)?)))
    }

    /// How many times it has been set.
    pub fn version(&self, name: &str) -> usize {
        self.0.get(name).map_or(0, Vec::len)
    }

    /// Its values from `version` on.
    pub fn since(&self, name: &str, version: usize) -> impl Iterator<Item = Option<&Bytes>> {
        let values = self.0.get(name).into_iter().flatten().map(Option::as_ref);
        std::iter::once(None).chain(values).skip(version)
    }

    fn set(&mut self, name: &str, value: &Option<Bytes>) {
        self.0.entry(name.to_owned()).or_default().push(value.clone());
    }
}

/// A refusal that follows from the state alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Invalid,
    NoSuchLog,
    LogExists,
    EndMismatch(Offset),
    PastEnd,
    KeyMismatch,
    NoSuchBlob,
    BlobExists,
}

impl Refusal {
    pub fn of(error: &Error) -> Option<Self> {
        Some(match error {
            Error::Invalid(_) => Self::Invalid,
            Error::NoSuchLog(_) => Self::NoSuchLog,
            Error::LogExists(_) => Self::LogExists,
            Error::EndMismatch { actual, .. } => Self::EndMismatch(*actual),
            Error::PastEnd { .. } => Self::PastEnd,
            Error::KeyMismatch { .. } => Self::KeyMismatch,
            Error::NoSuchBlob(_) => Self::NoSuchBlob,
            Error::BlobExists(_) => Self::BlobExists,
            _ => return None,
        })
    }
}

/// Clones share what they have not changed.
#[derive(Clone, Default)]
pub(crate) struct State {
    pub world: Option<Rc<World>>,
    pub segment_bytes: u64,
    pub logs: BTreeMap<LogUid, Rc<ModelLog>>,
    pub keys: Rc<Histories>,
    pub blobs: Rc<Histories>,
}

impl State {
    pub fn now(&self) -> Duration {
        self.world.as_ref().map(|world| world.now()).unwrap_or_default()
    }

    pub fn live_logs(&self) -> impl Iterator<Item = (LogUid, &ModelLog)> {
        self.logs.iter().filter(|(_, log)| !log.is_deleted).map(|(&uid, log)| (uid, &**log))
    }

    /// The state after a commit, and the offsets of its appends.
    pub fn after(&self, actions: &[Action]) -> Result<(Self, Vec<Offset>), Refusal> {
        if actions.iter().any(|it| matches!(it, Action::Append { entry, .. } if entry.records == 0))
        {
            return Err(Refusal::Invalid);
        }
        let (mut next, mut offsets) = (self.clone(), Vec::new());
        actions.iter().try_for_each(|action| next.apply(action, &mut offsets))?;
        Ok((next, offsets))
    }

    fn log(&mut self, uid: LogUid) -> Result<&mut ModelLog, Refusal> {
        let log = self.logs.get_mut(&uid).filter(|log| !log.is_deleted);
        log.map(Rc::make_mut).ok_or(Refusal::NoSuchLog)
    }

    fn apply(&mut self, action: &Action, offsets: &mut Vec<Offset>) -> Result<(), Refusal> {
        let refuse_if = |condition: bool, refusal| if condition { Err(refusal) } else { Ok(()) };
        let segment_bytes = self.segment_bytes;
        match action {
            Action::CreateLog(uid, name) => {
                refuse_if(self.live_logs().any(|(_, log)| log.name == *name), Refusal::LogExists)?;
                self.logs
                    .insert(*uid, Rc::new(ModelLog { name: name.clone(), ..ModelLog::default() }));
            }
            Action::Append { log, entry, expected_end } => {
                let log = self.log(*log)?;
                refuse_if(
                    expected_end.is_some_and(|end| end != log.end),
                    Refusal::EndMismatch(log.end),
                )?;
                offsets.push(log.end);
                log.entries.push((log.end, entry.clone()));
                log.end = log.end + entry.records.into();
                log.open_segment_bytes += entry.data.len() as u64;
                if log.open_segment_bytes >= segment_bytes {
                    log.seal();
                }
            }
            Action::Seal(log) => self.log(*log)?.seal(),
            Action::Skip(log, end) => {
                let log = self.log(*log)?;
                if *end > log.end {
                    log.seal();
                    log.gaps.push(std::mem::replace(&mut log.end, *end)..*end);
                    log.seal();
                }
            }
            Action::Retain(log, policy) => {
                let log = self.log(*log)?;
                log.policies.push((policy.clone(), log.entries.len()));
            }
            Action::Trim(log, before) => {
                let log = self.log(*log)?;
                refuse_if(*before > log.end, Refusal::PastEnd)?;
                log.start = log.start.max(*before);
                if log.start == log.end {
                    log.open_segment_bytes = 0;
                }
            }
            Action::DeleteLog(log) => self.log(*log)?.is_deleted = true,
            Action::SetKey(key, value) => Rc::make_mut(&mut self.keys).set(key, value),
            Action::ExpectKey(key, value) => {
                refuse_if(self.keys.get(key) != value.as_ref(), Refusal::KeyMismatch)?
            }
            Action::SetBlob(name, data) => {
                let exists = self.blobs.get(name).is_some();
                refuse_if(exists && data.is_some(), Refusal::BlobExists)?;
                refuse_if(!exists && data.is_none(), Refusal::NoSuchBlob)?;
                Rc::make_mut(&mut self.blobs).set(name, data);
            }
        }
        Ok(())
    }
}
