//! Commits whose effect is not known yet, and the search that finds it out.

use std::{collections::VecDeque, rc::Rc, time::Duration};

use stripelog_engine::{Error, Offset};

use super::{
    Action, Sighting, State, Survey, Violation, ensure,
    state::{ModelLog, Refusal},
};
use crate::World;

#[derive(Clone, Debug)]
pub(crate) enum Outcome {
    /// Unanswered, dropped, or answered as unknown.
    Unknown,
    Durable(Vec<Offset>),
    NotWritten(Error),
}

#[derive(Clone)]
pub(crate) struct Submission {
    pub number: u64,
    pub actions: Vec<Action>,
    /// Appends that share a run were sent through one handle with no error seen in between. Once
    /// one of them fails or is lost, none after it may take effect.
    pub runs: Vec<u64>,
    pub outcome: Outcome,
}

/// One way in which the commits so far may have gone.
#[derive(Clone, Default)]
struct Past {
    state: State,
    broken_runs: Vec<u64>,
    unacknowledged_kept: u32,
}

impl Past {
    fn with(&self, submission: &Submission) -> Result<Self, Violation> {
        let number = submission.number;
        let is_gap = submission.runs.iter().any(|run| self.broken_runs.contains(run));
        ensure!(!is_gap, "commit {number} took effect after a failed append, which leaves a gap");
        let after = self.state.after(&submission.actions);
        let (state, offsets) =
            after.map_err(|why| format!("commit {number} should fail: {why:?}"))?;
        if let Outcome::Durable(given) = &submission.outcome {
            ensure!(*given == offsets, "commit {number} gave offsets {given:?}, not {offsets:?}");
        }
        let is_unknown = matches!(submission.outcome, Outcome::Unknown);
        let unacknowledged_kept = self.unacknowledged_kept + u32::from(is_unknown);
        Ok(Self { state, broken_runs: self.broken_runs.clone(), unacknowledged_kept })
    }

    fn without(&self, submission: &Submission) -> Result<Self, Violation> {
        if let Outcome::NotWritten(error) = &submission.outcome
            && let Some(given) = Refusal::of(error)
        {
            let expected = self.state.after(&submission.actions).err();
            let number = submission.number;
            ensure!(
                expected == Some(given),
                "commit {number} failed with {given:?}, not {expected:?}"
            );
        }
        let mut past = self.clone();
        past.broken_runs.extend(&submission.runs);
        past.broken_runs.dedup();
        Ok(past)
    }

    fn successors(&self, submission: &Submission) -> Vec<Result<Self, Violation>> {
        match submission.outcome {
            Outcome::Durable(_) => vec![self.with(submission)],
            Outcome::NotWritten(_) => vec![self.without(submission)],
            // A seal that a later trim hides leaves no sign, but moves the next automatic one. It
            // came before that trim, so it was kept.
            Outcome::Unknown => vec![self.with(submission), self.without(submission)],
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Ledger {
    past: Past,
    /// In the order of submission.
    open: VecDeque<Submission>,
    /// The actions of the commits that were unanswered at earlier crashes. A provisional store may stand
    /// on a root from before they were dropped.
    unanswered: Vec<Action>,
    sightings: Vec<Sighting>,
}

impl Ledger {
    pub fn new(segment_bytes: u64, world: Rc<World>) -> Self {
        let state = State { segment_bytes, world: Some(world), ..State::default() };
        Self { past: Past { state, ..Past::default() }, ..Self::default() }
    }

    /// The result of the commits that are settled. All of it is acknowledged or surveyed.
    pub fn state(&self) -> &State {
        &self.past.state
    }

    /// What the state will be if every open commit that can succeeds.
    pub fn hoped_for(&self) -> State {
        let undecided = self.open.iter().filter(|it| !matches!(it.outcome, Outcome::NotWritten(_)));
        undecided.fold(self.state().clone(), |state, it| {
            state.after(&it.actions).map_or(state, |next| next.0)
        })
    }

    pub fn open_count(&self) -> usize {
        self.open.len()
    }

    pub fn open_actions(&self) -> impl Iterator<Item = &Action> {
        self.open.iter().flat_map(|submission| &submission.actions)
    }

    pub fn submit(&mut self, submission: Submission) {
        for action in &submission.actions {
            if let Action::Append { entry, .. } = action {
                entry.submitted.set(self.state().now());
            }
        }
        self.open.push_back(submission);
    }

    pub fn see(&mut self, sighting: Sighting) {
        self.sightings.push(sighting);
    }

    /// Takes the answer to a commit, and settles those that no unknown outcome precedes.
    pub fn answer(
        &mut self,
        number: u64,
        outcome: Outcome,
        now: Duration,
    ) -> Result<(), Violation> {
        let submission = self.open.iter_mut().find(|it| it.number == number).expect("still open");
        for action in submission.actions.iter().filter(|_| matches!(outcome, Outcome::Durable(_))) {
            match action {
                Action::Append { entry, .. } => entry.acknowledged.set(Some(now)),
                Action::Retain(_, policy) => policy.acknowledged.set(Some(now)),
                _ => {}
            }
        }
        submission.outcome = outcome;
        while let Some(first) =
            self.open.front().filter(|it| !matches!(it.outcome, Outcome::Unknown))
        {
            self.past = self.past.successors(first).remove(0)?;
            self.open.pop_front();
        }
        if self.open.is_empty() {
            self.sightings.drain(..).try_for_each(|sighting| sighting.check(&self.past.state))?;
        }
        Ok(())
    }

    /// Settles every commit as `survey` shows it to have gone. Returns how many unacknowledged ones
    /// were kept, and how many were lost.
    pub fn reconcile(&mut self, survey: &Survey) -> Result<(u32, u32), Violation> {
        let open = Vec::from(std::mem::take(&mut self.open));
        let unknown =
            open.iter().filter(|it| matches!(it.outcome, Outcome::Unknown)).count() as u32;
        let found =
            self.search(Past { unacknowledged_kept: 0, ..self.past.clone() }, &open, survey);
        let past = found.map_err(|(_, why)| {
            format!("{why} (whichever of {unknown} unanswered commits are kept)")
        })?;
        self.past = Past { broken_runs: Vec::new(), ..past };
        let unanswered = open.into_iter().filter(|it| matches!(it.outcome, Outcome::Unknown));
        self.unanswered.extend(unanswered.flat_map(|it| it.actions));
        survey.fix_arrivals(self.state());
        self.sightings.clear();
        Ok((self.past.unacknowledged_kept, unknown - self.past.unacknowledged_kept))
    }

    /// The first past that fits, or else why the one that came closest does not, and how many checks
    /// it had left.
    fn search(
        &self,
        past: Past,
        open: &[Submission],
        survey: &Survey,
    ) -> Result<Past, (usize, Violation)> {
        let Some((first, rest)) = open.split_first() else {
            survey.compare(&past.state).map_err(|why| (1, why))?;
            let sighted = self.sightings.iter().try_for_each(|it| it.check(&past.state));
            return sighted.map(|()| past).map_err(|why| (0, why));
        };
        let mut misses = Vec::new();
        for next in past.successors(first) {
            let next = next.map_err(|why| (open.len() + 1, why));
            match next.and_then(|next| self.search(next, rest, survey)) {
                Ok(found) => return Ok(found),
                Err(miss) => misses.push(miss),
            }
        }
        Err(misses.into_iter().min().expect("every commit has a successor"))
    }

    /// Checks that each byte in `survey` was written there at some time, however much is missing.
    pub fn check_bytes(&self, survey: &Survey) -> Result<(), Violation> {
        let (state, unsure) = (self.state(), || self.open_actions().chain(&self.unanswered));
        for seen in &survey.logs {
            let name = &seen.info.name;
            let is_open = |uid, entry| {
                unsure().any(|action| {
                    matches!(action, Action::Append { log, entry: sent, .. } if *log == uid && sent.matches(entry))
                })
            };
            let unborn = ModelLog::default();
            let made = unsure().filter_map(|action| match action {
                Action::CreateLog(uid, made) if made == name => Some((uid, &unborn)),
                _ => None,
            });
            let settled = state
                .logs
                .iter()
                .filter(|(_, log)| log.name == *name)
                .map(|(uid, log)| (uid, &**log));
            let fits = settled
                .chain(made)
                .any(|(&uid, log)| seen.entries.iter().all(|it| log.holds(it) || is_open(uid, it)));
            ensure!(
                fits || seen.entries.is_empty(),
                "{name} has entries that were never written so"
            );
        }
        let was_set = |is_key: bool, name: &str, value| {
            let history = if is_key { &state.keys } else { &state.blobs };
            history.since(name, 0).any(|had| had == Some(value))
                || unsure().any(|action| match action {
                    Action::SetKey(set, to) | Action::SetBlob(set, to) => {
                        set == name && to.as_ref() == Some(value)
                    }
                    _ => false,
                })
        };
        for (key, value) in survey.keys.iter().flatten() {
            ensure!(
                was_set(true, &String::from_utf8_lossy(key), value),
                "key {key:?} never had its value"
            );
        }
        for (name, bytes) in &survey.blobs {
            ensure!(
                bytes.as_ref().is_none_or(|it| was_set(false, name, it)),
                "blob {name} has wrong bytes"
            );
        }
        Ok(())
    }
}
