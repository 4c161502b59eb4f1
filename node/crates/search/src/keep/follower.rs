//! The task that follows one partition's log, and alone changes its index.
//!
//! It indexes when a search asks, when a builder's worth of records has come, or a second after the first.

use std::{future::pending, io, ops::Range, sync::Arc, time::Duration};

use futures_util::{
    FutureExt,
    future::{BoxFuture, join_all},
};
use stripelog_engine::{Error, Offset, TimeRange};
use stripelog_topics::Partition;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

use super::{shelf::Shelf, view::Wishes, workers::Workers};
use crate::{
    error::engine_error,
    metrics::{Metrics, Share},
    piece::Piece,
};

const MAX_DELAY: Duration = Duration::from_secs(1);
/// How often it looks for trimmed records, and tries again what has failed.
const TICK: Duration = Duration::from_secs(5);
const MERGE_RETRY: Duration = Duration::from_secs(600);
/// What a record is taken to need in a builder, until a piece has been made.
const RECORD_BYTES: usize = 2000;

/// The parts of a merge, and its outcome.
type Merged = (Vec<Arc<Piece>>, io::Result<Arc<Piece>>);

pub struct Follower {
    partition: Arc<Partition>,
    shelf: Shelf,
    workers: Arc<Workers>,
    metrics: Arc<Metrics>,
    wishes: watch::Receiver<Wishes>,
    may_write: bool,
    /// How many records go to a builder at a time.
    job_records: u64,
    backlog: Share,
    waiting_since: Option<Instant>,
    merging: Option<BoxFuture<'static, Merged>>,
    /// Whether the store may hold an index that is not wanted, or pieces that have expired.
    must_delete: bool,
    must_expire: bool,
    /// After a failure to write, or to merge, when to try again.
    write_from: Instant,
    merge_from: Instant,
    last_failure: String,
}

impl Follower {
    pub fn new(
        partition: Arc<Partition>,
        shelf: Shelf,
        workers: Arc<Workers>,
        metrics: Arc<Metrics>,
        wishes: watch::Receiver<Wishes>,
        may_write: bool,
    ) -> Self {
        Self {
            job_records: (workers.budget.builder / RECORD_BYTES) as u64,
            backlog: Share::of(&metrics.backlog),
            partition,
            shelf,
            workers,
            metrics,
            wishes,
            may_write,
            waiting_since: None,
            merging: None,
            must_delete: false,
            must_expire: false,
            write_from: Instant::now(),
            merge_from: Instant::now(),
            last_failure: String::new(),
        }
    }

    /// Ends when the log is gone, or after saving once `stop` is cancelled.
    pub async fn run(mut self, stop: CancellationToken) {
        match self.shelf.load().await {
            Ok(is_usable) => self.must_delete = !is_usable,
            Err(error) => self.report(&io::Error::other(error)),
        }
        // Their disks may be back, or a salvage may have given the records up.
        self.rebuild(|piece| piece.description.lost > 0).await;
        while !stop.is_cancelled() {
            let wishes = *self.wishes.borrow_and_update();
            let Ok(log) = self.partition.watch.offsets() else { return };
            let (wake_at, wake_past) = self.step(wishes, log.start.0..log.end.0, &stop).await;
            tokio::select! {
                biased;
                (parts, merged) = async { match &mut self.merging { Some(it) => it.await, None => pending().await } } => {
                    self.finish_merge(&parts, merged);
                }
                _ = self.partition.watch.past(Offset(wake_past)) => {}
                Ok(()) = self.wishes.changed() => {}
                () = stop.cancelled() => {}
                () = sleep_until(wake_at) => {}
            }
        }
        if self.may_write && !self.must_delete {
            let workers = self.workers.clone();
            let _turn = workers.turns.acquire().await;
            self.shelf.save().await.unwrap_or_else(|error| self.report(&error));
        }
    }

    /// Does what is due. Gives the time, and the offset of the record, at which more will be.
    async fn step(
        &mut self,
        wishes: Wishes,
        log: Range<u64>,
        stop: &CancellationToken,
    ) -> (Instant, u64) {
        if wishes.is_on {
            self.rebuild(|piece| Some(piece.id) == wishes.damaged).await;
        } else if self.shelf.end() > 0 {
            self.start_over();
        }
        if wishes.is_on {
            self.must_expire |= self.shelf.forget_before(log.start);
        }
        let backlog = if wishes.is_on { log.end.saturating_sub(self.shelf.end()) } else { 0 };
        self.backlog.set(backlog as usize);
        let now = Instant::now();
        self.waiting_since = (backlog > 0).then(|| self.waiting_since.unwrap_or(now));
        let is_due = self.waiting_since.is_some_and(|since| {
            now >= since + MAX_DELAY || backlog >= self.job_records || wishes.end > self.shelf.end()
        });
        // Memory that cannot be saved is not given back.
        let mut is_stalled = is_due && !self.can_write() && self.shelf.is_memory_full();
        let workers = self.workers.clone();
        let mut turn = None;
        if is_due && !is_stalled {
            turn = Some(workers.turns.acquire().await);
            if !stop.is_cancelled() {
                let indexed = self.index(wishes.end).await;
                is_stalled = indexed.inspect_err(|error| self.report(error)).is_err();
            }
        }
        self.shelf.set_stalled(is_stalled);
        if self.can_write() {
            if turn.is_none() && self.shelf.should_save() {
                turn = Some(workers.turns.acquire().await);
            }
            if let Err(error) = self.write(log.start).await {
                self.write_from = Instant::now() + TICK;
                self.report(&error);
            }
        }
        drop(turn);
        if backlog < 2 * self.job_records * workers.threads as u64 {
            self.start_merge(log.start);
        }
        match self.waiting_since {
            _ if is_stalled || !wishes.is_on => (now + TICK, u64::MAX),
            _ if is_due => (now, 0),
            Some(since) => (since + MAX_DELAY, self.shelf.end() + self.job_records - 1),
            None => (now + TICK, self.shelf.end()),
        }
    }

    fn can_write(&self) -> bool {
        self.may_write && Instant::now() >= self.write_from
    }

    async fn rebuild(&mut self, is_it: impl Fn(&Piece) -> bool) {
        for piece in self.shelf.find(is_it) {
            // Without the memory, or if it fails, searches read the log themselves.
            if !self.can_write() && self.shelf.is_memory_full() {
                return self.start_over();
            }
            if let Err(error) = self.shelf.rebuild(piece, &self.partition.log).await {
                self.report(&error);
                return self.start_over();
            }
        }
    }

    fn start_over(&mut self) {
        self.shelf.forget_all();
        self.must_delete = true;
    }

    /// Makes a piece on each thread at most. A last, short one is made only if it is wanted or alone.
    async fn index(&mut self, wanted_end: u64) -> io::Result<()> {
        let (start, threads) = (self.shelf.end(), self.workers.threads as u64);
        let backlog = self.partition.watch.offsets().map_err(io::Error::other)?.end.0 - start;
        let jobs = match wanted_end > start {
            true => backlog.div_ceil(self.job_records),
            false => backlog / self.job_records,
        };
        let jobs = jobs.clamp(1, threads);
        let end = start + backlog.min(jobs * self.job_records);
        let runs = Vec::from_iter((0..jobs).map(|job| {
            let bound = |job| start + (end - start) * job / jobs;
            bound(job)..bound(job + 1)
        }));
        let build = |run| self.workers.build(&self.partition.log, run, TimeRange::ALL);
        for (built, run) in join_all(runs.iter().cloned().map(build)).await.into_iter().zip(runs) {
            let built = built?;
            // Some room is left, since a builder that fills up wastes the work of those after it.
            if built.piece.description.docs > 0 {
                let most = built.capacity - built.capacity / 8;
                self.job_records = most.clamp(1, 4 * self.job_records);
            }
            self.metrics.indexed.inc_by(built.piece.description.docs.into());
            self.shelf.push(Piece::in_memory(built.piece, &self.workers.cache));
            if self.shelf.end() != run.end {
                break;
            }
        }
        self.waiting_since = self.waiting_since.filter(|_| self.shelf.end() < start + backlog);
        self.shelf.merge_small().await
    }

    async fn write(&mut self, log_start: u64) -> io::Result<()> {
        if self.must_delete {
            self.shelf.delete_saved().await?;
            self.must_delete = false;
        }
        if self.must_expire {
            self.shelf.delete_saved_before(log_start).await?;
            self.must_expire = false;
        }
        if self.shelf.should_save() {
            self.shelf.save().await?;
            self.last_failure.clear();
        }
        Ok(())
    }

    fn start_merge(&mut self, log_start: u64) {
        if self.merging.is_none()
            && Instant::now() >= self.merge_from
            && self.can_write()
            && !self.shelf.is_memory_full()
            && let Some(turn) = self.workers.turn_to_merge()
            && let Some(parts) = self.shelf.saved_run_to_merge(log_start)
        {
            let merge = tokio::spawn(self.workers.merge(&parts));
            self.merging = Some(Box::pin(merge.map(move |merged| {
                drop(turn);
                (parts, merged.unwrap_or_else(|error| Err(error.into())))
            })));
        }
    }

    fn finish_merge(&mut self, parts: &[Arc<Piece>], merged: io::Result<Arc<Piece>>) {
        self.merging = None;
        match merged {
            Ok(merged) => {
                self.metrics.merged.inc();
                self.shelf.replace(parts, vec![merged]);
            }
            Err(error) => {
                self.report(&error);
                self.merge_from = Instant::now() + MERGE_RETRY;
            }
        }
    }

    fn report(&mut self, error: &io::Error) {
        if matches!(engine_error(error), Some(Error::NoSuchLog(_) | Error::Closed)) {
            return;
        }
        self.metrics.failures.inc();
        let failure = error.to_string();
        if failure != self.last_failure {
            tracing::warn!(log = self.partition.log.name(), "cannot keep the index: {failure}");
            self.last_failure = failure;
        }
    }
}
