//! Everything that a quiet store holds, as its public API shows it.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use bytes::Bytes;
use stripelog_engine::{Entry, Error, Log, LogInfo, Offset, Result, Segment, Store};

use super::{State, Violation, ensure, state::ModelLog};

pub(crate) struct SurveyedLog {
    pub handle: Log,
    pub info: LogInfo,
    pub segments: Vec<Segment>,
    pub entries: Vec<Entry>,
    /// The offsets that the store says are lost.
    pub holes: Vec<Range<Offset>>,
    /// Those that it says have no records.
    pub gaps: Vec<Range<Offset>>,
    /// Whether the store says that it may have gone on past its end.
    is_tail_lost: bool,
}

pub(crate) struct Survey {
    pub logs: Vec<SurveyedLog>,
    /// `None` if the store says that they are unknown.
    pub keys: Option<Vec<(Bytes, Bytes)>>,
    /// `None` for a blob that the store says is lost.
    pub blobs: BTreeMap<String, Option<Bytes>>,
    /// The first error that named a loss.
    pub loss: Option<Error>,
}

impl SurveyedLog {
    /// `None` if retention trimmed the log meanwhile.
    async fn take(handle: &Log, loss: &mut Option<Error>) -> Result<Option<Self>> {
        let (handle, info) = (handle.clone(), handle.info().await?);
        let (mut entries, mut holes, mut gaps) = (Vec::new(), Vec::new(), Vec::new());
        let mut reader = handle.read(..);
        let is_tail_lost = loop {
            let error = match reader.next().await {
                Ok(Some(entry)) => {
                    entries.push(entry);
                    continue;
                }
                Ok(None) => break false,
                Err(error) => error,
            };
            if matches!(error, Error::Lost { .. } | Error::TailLost { .. }) {
                loss.get_or_insert_with(|| error.clone());
            }
            let (offsets, list) = match error {
                Error::Lost { offsets, .. } => (offsets, &mut holes),
                Error::Skipped { offsets, .. } => (offsets, &mut gaps),
                Error::TailLost { .. } => break true,
                Error::Trimmed { start, .. } if start > info.start => return Ok(None),
                other => return Err(other),
            };
            reader = handle.read(offsets.end..);
            list.push(offsets);
        };
        let segments = handle.segments().await?;
        let is_same = handle.info().await?.start == info.start;
        Ok(is_same.then_some(Self { segments, handle, info, entries, holes, gaps, is_tail_lost }))
    }

    /// Every offset must be read or named as lost, and the segments must cover them all.
    fn check_coverage(&self) -> Result<(), Violation> {
        let LogInfo { name, start, end, .. } = &self.info;
        let mut ranges: Vec<_> = self
            .entries
            .iter()
            .map(Entry::offsets)
            .chain(self.holes.clone())
            .chain(self.gaps.clone())
            .collect();
        ranges.sort_by_key(|range| range.start);
        let segments = self.segments.iter().map(|segment| segment.offsets.clone()).collect();
        for (what, ranges) in [("entries", ranges), ("segments", segments)] {
            let mut next = *start;
            for range in ranges {
                let is_next = range.start == next || next == *start && range.contains(start);
                ensure!(is_next, "the {what} of {name} go from {next} to {range:?}");
                next = range.end;
            }
            ensure!(next == *end, "the {what} of {name} stop at {next}, but it ends at {end}");
        }
        Ok(())
    }

    /// The summaries may also count trimmed entries, and no others.
    fn check_summaries(&self) -> Result<(), Violation> {
        let is_whole = |segment: &&Segment| {
            self.holes.is_empty()
                && !self.gaps.iter().any(|gap| segment.offsets.contains(&gap.start))
        };
        for segment in self.segments.iter().filter(is_whole) {
            let entries = || {
                self.entries.iter().filter(|it| segment.offsets.contains(&Offset(it.end().0 - 1)))
            };
            let bytes = entries().map(|entry| entry.data.len() as u64).sum::<u64>();
            let times = entries().map(|entry| entry.times).reduce(|all, one| all.union(one));
            let is_right = if segment.offsets.start == self.info.start && self.info.start.0 > 0 {
                segment.bytes >= bytes
                    && times.map(|it| it.union(segment.times)) == Some(segment.times)
            } else {
                segment.bytes == bytes && times == Some(segment.times)
            };
            ensure!(
                is_right,
                "{} sums up {:?} wrongly: {segment:?}",
                self.info.name,
                segment.offsets
            );
        }
        let bytes = self.entries.iter().map(|entry| entry.data.len() as u64).sum::<u64>();
        let is_exact = self.info.start.0 == 0 && self.holes.is_empty();
        let is_right = self.info.bytes == bytes || !is_exact && self.info.bytes > bytes;
        ensure!(is_right, "{:?} holds {bytes} bytes", self.info);
        Ok(())
    }

    fn compare(&self, log: &ModelLog, now: Duration) -> Result<(), Violation> {
        let LogInfo { name, start, end, .. } = &self.info;
        let is_same = (log.start..=log.latest_start(now)).contains(start) && *end == log.end;
        ensure!(is_same, "{name} is {start}..{end}, not {}..{}", log.start, log.end);
        let sealed = self.segments.iter().filter(|segment| segment.is_sealed);
        let seals: Vec<Offset> = sealed.map(|segment| segment.offsets.end).collect();
        ensure!(self.info.retention == log.retention(), "{:?} has the wrong retention", self.info);
        let is_gap = |gap: &Range<Offset>| {
            log.gaps.iter().any(|it| it.start <= gap.start && it.end == gap.end)
        };
        ensure!(self.gaps.iter().all(is_gap), "{name} skips {:?}, not {:?}", self.gaps, log.gaps);
        ensure!(
            log.seals().is_none_or(|expected| seals == expected),
            "{name} is sealed at {seals:?}, not {:?}",
            log.seals()
        );
        let wrong = self.entries.iter().find(|entry| !log.holds(entry)).map(Entry::offsets);
        ensure!(wrong.is_none(), "{name} has a wrong entry at {wrong:?}");
        Ok(())
    }
}

impl Survey {
    pub async fn take(store: &Store) -> Result<Self> {
        let mut survey = Self { logs: Vec::new(), keys: None, blobs: BTreeMap::new(), loss: None };
        for info in store.logs().await? {
            let (handle, count) = (store.open_log(&info.name).await?, survey.logs.len());
            while survey.logs.len() == count {
                survey.logs.extend(SurveyedLog::take(&handle, &mut survey.loss).await?);
            }
        }
        survey.keys = survey.unless_lost(store.keys("").await)?;
        for blob in store.blobs("").await? {
            let bytes = survey.unless_lost(store.blob(&blob.name).await?.read(..).await)?;
            survey.blobs.insert(blob.name, bytes);
        }
        Ok(survey)
    }

    fn unless_lost<T>(&mut self, read: Result<T>) -> Result<Option<T>> {
        match read {
            Err(loss @ (Error::Lost { .. } | Error::Skipped { .. } | Error::KeysUnknown(_))) => {
                self.loss.get_or_insert(loss);
                Ok(None)
            }
            read => read.map(Some),
        }
    }

    /// Checks what must hold whichever commits took effect.
    pub fn check_alone(&self) -> Result<(), Violation> {
        let is_said_of_all = self.logs.iter().all(|log| log.is_tail_lost == self.keys.is_none());
        ensure!(is_said_of_all, "a lost WAL must be reported for keys and for every log");
        self.logs
            .iter()
            .try_for_each(|log| log.check_coverage().and_then(|()| log.check_summaries()))
    }

    /// Checks that all that could be read is as in `state`.
    pub fn compare(&self, state: &State) -> Result<(), Violation> {
        let mut expected: Vec<&ModelLog> = state.live_logs().map(|(_, log)| log).collect();
        expected.sort_by_key(|log| &log.name);
        let names: Vec<&String> = self.logs.iter().map(|log| &log.info.name).collect();
        let is_same = expected.iter().map(|log| &log.name).eq(names.iter().copied());
        ensure!(
            is_same,
            "the logs are {names:?}, not {:?}",
            expected.iter().map(|it| &it.name).collect::<Vec<_>>()
        );
        self.logs
            .iter()
            .zip(expected)
            .try_for_each(|(seen, log)| seen.compare(log, state.now()))?;

        if let Some(keys) = &self.keys {
            let expected = state.keys.current().map(|(key, value)| (key.as_bytes(), value));
            ensure!(
                expected.eq(keys.iter().map(|(key, value)| (&key[..], value))),
                "the keys differ"
            );
        }
        let is_same = state.blobs.current().map(|(name, _)| name).eq(self.blobs.keys());
        ensure!(is_same, "the blobs are {:?}, which is not as expected", self.blobs.keys());
        for (name, bytes) in &self.blobs {
            ensure!(
                bytes.is_none() || bytes.as_ref() == state.blobs.get(name),
                "blob {name} has wrong bytes"
            );
        }
        Ok(())
    }

    /// Fixes the arrival times of the entries, now that `state` is known to be what was read.
    pub fn fix_arrivals(&self, state: &State) {
        for (_, log) in state.live_logs() {
            let seen = self.logs.iter().filter(|seen| seen.info.name == log.name);
            for entry in seen.flat_map(|seen| &seen.entries) {
                log.after(entry.offset)[0].1.arrived.set(Some(entry.arrived));
            }
        }
    }
}
