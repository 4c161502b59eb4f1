//! Submits commits, and tells the ledger of each and of its answer.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    future::poll_fn,
    rc::Rc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use fastrand::Rng;
use futures_util::{FutureExt, TryFutureExt, future::LocalBoxFuture};
use stripelog_disk::Host;
use stripelog_engine::{BlobWriter, Commit, Error, Log, Offset, Result};

use super::{Clients, audit, draw, operator::operate};
use crate::{
    Work,
    fault::Scene,
    model::{Action, LogUid, Outcome, Submission, Violation},
    plan::spread,
};

/// The search for what survived a crash doubles with each.
const MAX_OPEN_COMMITS: usize = 8;

type Answer = LocalBoxFuture<'static, Result<(Vec<Offset>, Option<(LogUid, Log)>)>>;

struct InFlight {
    number: u64,
    appends_to: Vec<LogUid>,
    only_frees: bool,
    answer: Answer,
}

/// Shared with the scenario, which collects the last answers just before a crash.
pub(crate) struct Writer {
    clients: Rc<Clients>,
    in_flight: RefCell<Vec<InFlight>>,
    /// The present run of each handle; see [`Submission::runs`]. `None` while a dropped future may
    /// end it at any time.
    runs: RefCell<BTreeMap<LogUid, Option<u64>>>,
}

impl Writer {
    pub fn new(clients: Rc<Clients>) -> Rc<Self> {
        Rc::new(Self { clients, in_flight: RefCell::default(), runs: RefCell::default() })
    }

    /// Does `steps` pieces of work, and waits for their outcomes.
    pub async fn run(&self, steps: u64) -> Result<(), Violation> {
        let shared = &self.clients.shared;
        let rng = &mut shared.rng.borrow_mut().fork();
        let window = rng.usize(1..=MAX_OPEN_COMMITS);
        for _ in 0..steps {
            self.make_room(window).await?;
            match draw::work(rng, &shared.plan.work) {
                Work::CreateLog => self.create_log(rng),
                Work::ReopenLog => self.reopen_log(rng).await?,
                Work::StreamBlob => self.stream_blob(rng).await?,
                Work::DropFuture => self.drop_future(rng),
                Work::Flush => self
                    .clients
                    .shared
                    .judge_refusal(self.clients.store.flush().await.err().as_ref(), true)?,
                Work::Pause => {
                    shared.world.sleep(Duration::from_micros(spread(rng, 10, 60_000_000))).await
                }
                work @ (Work::Tidy | Work::Scrub | Work::Rebuild | Work::ChangeDisks) => {
                    let (task, shared) =
                        (operate(self.clients.clone(), work, rng.fork()), shared.clone());
                    match rng.bool() {
                        true => task.await?,
                        false => {
                            shared.world.clone().spawn(task.unwrap_or_else(move |violation| {
                                shared.violation.borrow_mut().get_or_insert(violation);
                            }))
                        }
                    }
                }
                Work::Read => self.clients.store.ready().await,
                _ if self.clients.handles.borrow().is_empty() => self.create_log(rng),
                Work::CopyEntries => self.copy_entries(rng),
                Work::Burst => {
                    for _ in 0..rng.u8(10..60) {
                        self.make_room(MAX_OPEN_COMMITS).await?;
                        self.submit(self.draw_actions(rng, Work::Burst), None);
                    }
                }
                work => self.submit(self.draw_actions(rng, work), None),
            }
            if rng.u8(..3) == 0 {
                shared.world.sleep(Duration::from_micros(rng.u64(..300))).await;
            }
        }
        self.make_room(1).await
    }

    /// Waits until fewer than `window` commits are open.
    async fn make_room(&self, window: usize) -> Result<(), Violation> {
        let shared = &self.clients.shared;
        let has_room = || shared.ledger.borrow().open_count() < window;
        poll_fn(|cx| match self.collect(cx) {
            Ok(()) if !has_room() && !self.in_flight.borrow().is_empty() => Poll::Pending,
            collected => Poll::Ready(collected),
        })
        .await?;
        // Outcomes that stay unknown are fixed by a flush, and then found by looking.
        while !has_room() {
            if self.clients.store.flush().await.is_ok() && audit(&self.clients).await? {
                self.runs.borrow_mut().clear();
            } else if shared.nemesis.borrow().excuses_writes_for_good() {
                return Ok(());
            } else {
                shared.world.sleep(Duration::from_secs(20)).await;
            }
        }
        Ok(())
    }

    /// Takes the answers that have arrived, so that they count as acknowledged.
    pub fn collect_now(&self) -> Result<(), Violation> {
        self.collect(&mut Context::from_waker(Waker::noop()))
    }

    fn collect(&self, cx: &mut Context<'_>) -> Result<(), Violation> {
        let shared = &self.clients.shared;
        for mut commit in self.in_flight.take() {
            let Poll::Ready(answer) = commit.answer.poll_unpin(cx) else {
                self.in_flight.borrow_mut().push(commit);
                continue;
            };
            shared.world.note(
                "writer",
                ("answer", commit.number, answer.as_ref().err().map(Error::to_string)),
            );
            self.clients.shared.judge_refusal(answer.as_ref().err(), commit.only_frees)?;
            let outcome = match answer {
                Ok((offsets, created)) => {
                    self.clients.handles.borrow_mut().extend(created);
                    Outcome::Durable(offsets)
                }
                Err(error) => {
                    self.runs
                        .borrow_mut()
                        .retain(|log, run| run.is_none() || !commit.appends_to.contains(log));
                    if error.is_outcome_unknown() {
                        shared.world.count("writer", Scene::OutcomeUnknown);
                        Outcome::Unknown
                    } else {
                        Outcome::NotWritten(error)
                    }
                }
            };
            shared.ledger.borrow_mut().answer(commit.number, outcome, shared.world.now())?;
        }
        Ok(())
    }

    fn draw_actions(&self, rng: &mut Rng, work: Work) -> Vec<Action> {
        let shared = &self.clients.shared;
        let hoped_for = shared.ledger.borrow().hoped_for();
        if rng.u8(..4) == 0 {
            let state = shared.ledger.borrow().state().clone();
            self.clients
                .handles
                .borrow_mut()
                .retain(|uid, _| state.logs.get(uid).is_none_or(|it| !it.is_deleted));
        }
        let parts = if work == Work::Compound { rng.usize(2..6) } else { 1 };
        let part = |_| {
            let work = if parts > 1 { draw::work(rng, &shared.plan.work) } else { work };
            let log = self.clients.any_log(rng).map(|(uid, _)| uid);
            draw::actions(rng, work, log, &hoped_for)
        };
        (0..parts).flat_map(part).collect()
    }

    fn build(&self, commit: Commit, action: &Action, streamed: &mut Option<BlobWriter>) -> Commit {
        let handles = self.clients.handles.borrow();
        match action {
            Action::Append { log, entry, expected_end: None } => {
                commit.append(&handles[log], entry.to_new())
            }
            Action::Append { log, entry, expected_end: Some(end) } => {
                commit.append_at(&handles[log], *end, entry.to_new())
            }
            Action::Seal(log) => commit.seal(&handles[log]),
            Action::Skip(log, end) => commit.skip_to(&handles[log], *end),
            Action::Retain(log, policy) => commit.retain(&handles[log], policy.retention),
            Action::Trim(log, before) => commit.trim(&handles[log], *before),
            Action::DeleteLog(log) => commit.delete_log(&handles[log]),
            Action::SetKey(key, Some(value)) => commit.put_key(key, value),
            Action::SetKey(key, None) => commit.delete_key(key),
            Action::ExpectKey(key, value) => commit.expect_key(key, value.as_deref()),
            Action::SetBlob(name, Some(data)) => match streamed.take() {
                Some(writer) => commit.finish_blob(name, writer),
                None => commit.put_blob(name, data.clone()),
            },
            Action::SetBlob(name, None) => commit.delete_blob(name),
            Action::CreateLog(..) => unreachable!("logs are made outside commits"),
        }
    }

    /// Makes the call that does just this, if there is one.
    fn submit_alone(&self, action: &Action) -> Option<Answer> {
        let (store, handles) = (&self.clients.store, self.clients.handles.borrow());
        let pending = match action {
            Action::Append { log, entry, expected_end } => {
                let pending = match expected_end {
                    Some(end) => handles[log].append_at(*end, entry.to_new()),
                    None => handles[log].append(entry.to_new()),
                };
                return Some(pending.map_ok(|offset| (vec![offset], None)).boxed_local());
            }
            Action::Seal(log) => handles[log].seal(),
            Action::Skip(log, end) => handles[log].skip_to(*end),
            Action::Retain(log, policy) => handles[log].retain(policy.retention),
            Action::Trim(log, before) => handles[log].trim(*before),
            Action::DeleteLog(log) => handles[log].delete(),
            Action::SetKey(key, Some(value)) => store.put_key(key, value),
            Action::SetKey(key, None) => store.delete_key(key),
            Action::SetBlob(name, None) => store.delete_blob(name),
            _ => return None,
        };
        Some(pending.map_ok(|()| (Vec::new(), None)).boxed_local())
    }

    /// `streamed` holds the bytes of the first blob that `actions` put.
    fn submit(&self, actions: Vec<Action>, mut streamed: Option<BlobWriter>) {
        let alone = if let [action] = &actions[..] { self.submit_alone(action) } else { None };
        let answer = alone.unwrap_or_else(|| {
            let build = |commit, action| self.build(commit, action, &mut streamed);
            let commit = actions.iter().fold(self.clients.store.commit(), build);
            commit.submit().map_ok(|offsets| (offsets, None)).boxed_local()
        });
        self.track(actions, answer);
    }

    fn track(&self, actions: Vec<Action>, answer: Answer) {
        let shared = &self.clients.shared;
        let number = shared.unique();
        shared.world.note(
            "writer",
            ("submit", number, actions.iter().map(Action::describe).collect::<Vec<_>>()),
        );
        let target = |action: &Action| {
            if let Action::Append { log, .. } = action { Some(*log) } else { None }
        };
        let appends_to: Vec<LogUid> = actions.iter().filter_map(target).collect();
        let mut runs = self.runs.borrow_mut();
        let runs = appends_to
            .iter()
            .filter_map(|&log| *runs.entry(log).or_insert_with(|| Some(shared.unique())));
        let only_frees = actions.iter().all(|action| {
            matches!(
                action,
                Action::Trim(..)
                    | Action::Retain(..)
                    | Action::DeleteLog(_)
                    | Action::SetKey(_, None)
                    | Action::SetBlob(_, None)
            )
        });
        let submission =
            Submission { number, actions, runs: runs.collect(), outcome: Outcome::Unknown };
        shared.ledger.borrow_mut().submit(submission);
        self.in_flight.borrow_mut().push(InFlight { number, appends_to, only_frees, answer });
    }

    fn copy_entries(&self, rng: &mut Rng) {
        let Some((log, handle)) = self.clients.any_log(rng) else { return };
        let hoped_for = self.clients.shared.ledger.borrow().hoped_for();
        let mut end = hoped_for.logs.get(&log).map(|log| log.end).unwrap_or_default();
        let (mut actions, mut entries) = (Vec::new(), Vec::new());
        for _ in 0..rng.u8(1..8) {
            let (entry, arrived) = (draw::entry(rng, Work::CopyEntries), draw::times(rng).min);
            entry.arrived.set(Some(arrived));
            entries.push(entry.to_new().arrive(end, arrived));
            let expected_end = Some(std::mem::replace(&mut end, entries[entries.len() - 1].end()));
            actions.push(Action::Append { log, entry, expected_end });
        }
        let commit = self.clients.store.commit().copy_entries(&handle, &entries).submit();
        let offsets = entries.iter().map(|entry| entry.offset).collect();
        self.track(actions, commit.map_ok(|_| (offsets, None)).boxed_local());
    }

    fn create_log(&self, rng: &mut Rng) {
        let (uid, name) = (self.clients.shared.unique() as LogUid, draw::name(rng, "log"));
        let (store, action) = (self.clients.store.clone(), Action::CreateLog(uid, name.clone()));
        let mut answer =
            async move { Ok((Vec::new(), Some((uid, store.create_log(&name).await?)))) }
                .boxed_local();
        // It takes its place in the order at its first poll, and the engine cannot answer before
        // this task yields.
        assert!(answer.poll_unpin(&mut Context::from_waker(Waker::noop())).is_pending());
        self.track(vec![action], answer);
    }

    async fn reopen_log(&self, rng: &mut Rng) -> Result<(), Violation> {
        self.make_room(1).await?;
        let ledger = &self.clients.shared.ledger;
        let is_live = |(uid, _): &(LogUid, Log)| {
            ledger.borrow().open_count() == 0 && !ledger.borrow().state().logs[uid].is_deleted
        };
        if let Some((uid, old)) = self.clients.any_log(rng).filter(is_live) {
            let opened = self.clients.store.open_log(old.name()).await;
            self.clients
                .handles
                .borrow_mut()
                .insert(uid, opened.map_err(|error| error.to_string())?);
            self.runs.borrow_mut().remove(&uid);
        }
        Ok(())
    }

    async fn stream_blob(&self, rng: &mut Rng) -> Result<(), Violation> {
        let data = draw::blob_bytes(rng);
        let mut writer = self.clients.store.blob_writer();
        for part in data.chunks(spread(rng, 512, 64 << 10) as usize) {
            if let Err(error) = writer.write(part).await {
                return self.clients.shared.judge_refusal(Some(&error), false);
            }
        }
        if rng.u8(..4) > 0 {
            let mut actions = vec![Action::SetBlob(draw::name(rng, "blob"), Some(data))];
            actions.extend(self.draw_actions(rng, Work::Key));
            self.submit(actions, Some(writer));
        }
        Ok(())
    }

    fn drop_future(&self, rng: &mut Rng) {
        let mut in_flight = self.in_flight.borrow_mut();
        if let Some(chosen) = rng.choice(0..in_flight.len()) {
            let commit = in_flight.remove(chosen);
            self.clients.shared.world.count("writer", Scene::FutureDropped);
            self.runs.borrow_mut().extend(commit.appends_to.iter().map(|&log| (log, None)));
        }
    }
}
