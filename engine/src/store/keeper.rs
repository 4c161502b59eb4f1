//! Decides when to checkpoint, and moves the store to a new epoch when its disks change.

use std::{
    future::{poll_fn, ready},
    task::Poll,
    time::Duration,
};

use futures_channel::oneshot;
use futures_util::{FutureExt, future::LocalBoxFuture};

use stripelog_disk::DiskId;

use super::Parts;
use crate::{
    Error, Result, catalog::Turn, checkpoint::Checkpointer, format::WalRecord, mark::Mark,
    members::DiskChange, turn, upkeep::Site,
};

/// A root records the store's clock, which loses the time since the last one at a power cut.
const ROOT_AT_LEAST_EVERY: Duration = Duration::from_secs(3600);

enum Job {
    Checkpoint,
    /// A checkpoint if need be, and a discard, because time has passed and not because of load.
    Tidy,
    Discard,
    NewEpoch,
    ChangeDisks(DiskChange, oneshot::Sender<Result<()>>),
    MoveDisk(DiskId),
    Close,
}

pub(super) struct Keeper<'a> {
    parts: &'a Parts,
    checkpointer: Checkpointer,
    /// Runs from when there was first something to do.
    timer: Option<LocalBoxFuture<'static, ()>>,
    heartbeat: Option<LocalBoxFuture<'static, ()>>,
    /// Callers whose checkpoint has begun, each with the reclaims that it waits for too.
    flushers: Vec<(oneshot::Sender<Result<()>>, Turn)>,
}

impl<'a> Keeper<'a> {
    pub fn new(parts: &'a Parts, checkpointer: Checkpointer) -> Self {
        Self { parts, checkpointer, timer: None, heartbeat: None, flushers: Vec::new() }
    }

    /// Runs until the store `is_closing` and every commit has its answer, and then closes it.
    pub async fn run(mut self, is_closing: impl Fn() -> bool) -> Result<()> {
        let may_close = || is_closing() && self.parts.site.committer.borrow().is_idle();
        if self.parts.condition.read_only.is_some() {
            return turn::until(|| may_close().then_some(Ok(()))).await;
        }
        loop {
            // What reads have found damaged is repaired first, or short-lived processes never would.
            let repair = &self.parts.upkeep.repair;
            let job = poll_fn(|cx| self.next_job(cx, may_close() && repair.is_settled())).await;
            let is_closing = matches!(job, Job::Close);
            self.timer = None;
            let turn = self.parts.catalog.borrow().reclaims.next_turn();
            self.flushers
                .extend(self.parts.site.agenda.flushers.take().into_iter().map(|it| (it, turn)));
            let outcome = match job {
                Job::Checkpoint => self.checkpoint_by_any_means().await,
                Job::Tidy => self.tidy().await,
                Job::Discard => {
                    self.discard().await;
                    self.checkpoint_if_waited_for().await
                }
                Job::NewEpoch => self.new_epoch().await,
                Job::ChangeDisks(change, reply) => {
                    let _ = reply.send(self.change_disks(change).await);
                    self.checkpoint_if_waited_for().await
                }
                Job::MoveDisk(disk) => self.move_disk(disk).await,
                // What is left to reclaim may take hours, and the next opening goes on with it.
                Job::Close => self.close().await,
            };
            let reclaims = &self.parts.catalog.borrow().reclaims;
            let is_done = |(_, turn): &mut _| outcome.is_err() || reclaims.has_reached(*turn);
            for (flusher, _) in self.flushers.extract_if(.., is_done) {
                let _ = flusher.send(outcome.clone());
            }
            if is_closing {
                return outcome;
            }
            self.parts.bands.announce();
        }
    }

    fn next_job(&mut self, cx: &mut std::task::Context<'_>, may_close: bool) -> Poll<Job> {
        let Site { options, bands, catalog, agenda, committer, .. } = &self.parts.site;
        let committer = committer.borrow();
        let is_wanted = !self.flushers.is_empty() || agenda.is_pressing();
        if may_close {
            return Poll::Ready(Job::Close);
        }
        if !bands.members.is_settled() {
            return Poll::Ready(Job::NewEpoch);
        }
        if let Some((change, reply)) = self.parts.disk_changes.borrow_mut().pop_front() {
            return Poll::Ready(Job::ChangeDisks(change, reply));
        }
        let can_discard =
            bands.space.table().zones().has_undiscarded() && !committer.is_bypassing();
        if can_discard && (bands.must_discard.take() || !agenda.discarders.borrow().is_empty()) {
            return Poll::Ready(Job::Discard);
        }
        agenda.discarders.borrow_mut().clear();
        if committer.refusal().is_some() {
            agenda.rewrites.take();
            let is_due = is_wanted || self.has_waited(cx, options.recheck_after);
            return if is_due { Poll::Ready(Job::NewEpoch) } else { Poll::Pending };
        }
        if let Some(disk) = bands.disk_to_move(options) {
            return Poll::Ready(Job::MoveDisk(disk));
        }
        let has_work = self.checkpointer.has_work();
        let is_due = is_wanted
            || committer.wal().is_under_pressure()
            || has_work
                && (committer.is_starved()
                    || self.checkpointer.has_backlog()
                    || catalog.borrow().fresh_load().memory_bytes
                        >= options.flush_at_bytes().max(1));
        let host = &bands.members.context.host;
        let heartbeat = self
            .heartbeat
            .get_or_insert_with(|| host.sleep_until(host.now() + ROOT_AT_LEAST_EVERY));
        if is_due || heartbeat.poll_unpin(cx).is_ready() {
            self.heartbeat = None;
            return Poll::Ready(Job::Checkpoint);
        }
        let is_untidy = has_work
            || catalog.borrow().reclaims.has_set_aside()
            || bands.space.table().zones().has_undiscarded();
        if is_untidy && self.has_waited(cx, options.flush_age) {
            Poll::Ready(Job::Tidy)
        } else {
            Poll::Pending
        }
    }

    fn has_waited(&mut self, cx: &mut std::task::Context<'_>, wait: Duration) -> bool {
        let host = &self.parts.bands.members.context.host;
        let timer = self.timer.get_or_insert_with(|| host.sleep_until(host.now() + wait));
        timer.poll_unpin(cx).is_ready()
    }

    async fn checkpoint_by_any_means(&mut self) -> Result<()> {
        let is_running = self.parts.site.committer.borrow().refusal().is_none();
        if is_running && self.checkpoint().await.is_ok() { Ok(()) } else { self.new_epoch().await }
    }

    /// Ends a job that need not have made a checkpoint.
    async fn checkpoint_if_waited_for(&mut self) -> Result<()> {
        if self.flushers.is_empty() { Ok(()) } else { self.checkpoint_by_any_means().await }
    }

    /// A busy store keeps its freed zones, since writing over blocks is faster than getting new ones.
    async fn tidy(&mut self) -> Result<()> {
        self.parts.catalog.borrow_mut().reclaims.retry();
        if self.checkpointer.has_work() {
            self.checkpoint_by_any_means().await?;
        }
        self.discard().await;
        Ok(())
    }

    async fn discard(&mut self) {
        let committer = &self.parts.site.committer;
        if !committer.borrow().is_bypassing() {
            self.checkpointer.adopt(committer.borrow_mut().begin_checkpoint());
            let has_more = self.parts.bands.discard_some().await;
            committer.borrow_mut().end_checkpoint(None);
            self.timer = has_more.then(|| ready(()).boxed_local());
        }
    }

    /// Lists a change of disks in a new epoch.
    async fn change_disks(&mut self, change: DiskChange) -> Result<()> {
        let Site { bands, committer, options, .. } = &self.parts.site;
        if committer.borrow().refusal().is_some() {
            self.new_epoch().await?;
        }
        let newcomer = bands.members.consider(&change, &*self.parts.bay)?;
        if let Some(old) = change.leaver() {
            bands.check_room_without(old, newcomer.as_ref().map(|it| it.record))?;
        }
        if let Some(newcomer) = newcomer {
            // Its number must be taken before a label bears it.
            self.checkpoint_by_any_means().await?;
            let member =
                bands.members.prepare(&newcomer, self.checkpointer.roots(), options).await?;
            bands.members.admit(newcomer.record, member);
            bands.space.table().zones_mut().add_disk(newcomer.record);
        }
        change.leaver().inspect(|&old| bands.members.send_away(old));
        self.new_epoch().await
    }

    async fn move_disk(&mut self, disk: DiskId) -> Result<()> {
        if !self.parts.bands.members.move_on(disk) {
            self.parts.bands.space.table().zones_mut().drop_disk(disk);
        }
        self.new_epoch().await
    }

    /// A checkpoint beside the commits.
    async fn checkpoint(&mut self) -> Result<()> {
        let committer = &self.parts.site.committer;
        self.checkpointer.adopt(committer.borrow_mut().begin_checkpoint());
        let (wal, position) = {
            let committer = committer.borrow();
            let (stream, position) = committer.wal().durable().expect("commits are running");
            (WalRecord::of(stream, position), position.clone())
        };
        let outcome =
            self.checkpointer.checkpoint(Some(wal), || committer.borrow_mut().wake()).await;
        committer.borrow_mut().end_checkpoint(outcome.is_ok().then_some(position));
        outcome
    }

    /// Runs `job` while no commit is being written.
    async fn alone<T>(
        &mut self,
        job: impl AsyncFnMut(&mut Checkpointer) -> Result<T>,
    ) -> Result<T> {
        let committer = &self.parts.site.committer;
        committer.borrow_mut().pause();
        turn::until(|| (!committer.borrow().is_writing()).then_some(())).await;
        self.checkpointer.adopt(committer.borrow_mut().begin_checkpoint());
        let outcome = self.checkpointer.persist(job).await;
        committer.borrow_mut().end_checkpoint(None);
        outcome
    }

    /// Checkpoints what is durable, and sends the rest again to a stream on the disks that work.
    async fn new_epoch(&mut self) -> Result<()> {
        let context = &self.parts.bands.members.context;
        context.mark(Mark::NewEpochWhileOpen);
        self.checkpointer.end_epoch();
        let outcome = self.alone(Checkpointer::begin_stream).await;
        let mut committer = self.parts.site.committer.borrow_mut();
        match outcome {
            Ok((stream, start)) => {
                if committer.refusal().is_some() {
                    context.mark(Mark::WritesResumed);
                    tracing::warn!("the store takes writes again");
                }
                committer.resume(stream, start);
                Ok(())
            }
            Err(error) => {
                let cause = error.into_cause();
                if committer.refusal().is_none() {
                    context.mark(Mark::WritesStalled);
                    tracing::warn!("the store takes no writes for now: {cause}");
                }
                committer.refuse(cause.clone());
                // Their writers' last words, to finish or to discard, would be refused too.
                self.parts.catalog.borrow_mut().delete_staged();
                Err(Error::Unwritable(cause))
            }
        }
    }

    /// A root without a WAL says that the HDDs hold everything.
    async fn close(&mut self) -> Result<()> {
        self.alone(async |checkpointer| checkpointer.checkpoint(None, || ()).await).await?;
        while self.parts.bands.discard_some().await {}
        Ok(())
    }
}
