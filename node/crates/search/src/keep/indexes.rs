//! The indexes of all partitions, as searches see them.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use stripelog_topics::{Partition, Topic, Topics};
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    follower::Follower,
    saved::Saved,
    shelf::Shelf,
    view::{View, Wishes},
    workers::Workers,
};
use crate::metrics::Metrics;

/// How long a search waits for the latest records before it goes without them.
const MAX_FRESH_WAIT: Duration = Duration::from_secs(1);
/// Builders give their memory back after this long without a record.
const IDLE: Duration = Duration::from_secs(10);

/// One partition's. It exists while indexing is off too, and is then empty.
pub struct Index {
    pub partition: Arc<Partition>,
    view: watch::Receiver<View>,
    wishes: watch::Sender<Wishes>,
    /// An earlier search may have seen the records before this, so no later one goes without them.
    promised: AtomicU64,
}

impl Index {
    fn log_end(&self) -> u64 {
        self.partition.watch.offsets().map_or(0, |offsets| offsets.end.0)
    }

    fn turn(&self, is_on: bool) {
        self.wishes.send_if_modified(|wishes| {
            let has_changed = std::mem::replace(&mut wishes.is_on, is_on) != is_on;
            if has_changed {
                self.promise(self.log_end());
            }
            has_changed
        });
    }

    pub fn promise(&self, end: u64) {
        self.promised.fetch_max(end, Ordering::Relaxed);
    }

    /// How many records a search would wait for now, however long it takes.
    pub fn owed(&self) -> u64 {
        let is_waited_for = self.wishes.borrow().is_on && !self.view.borrow().is_stalled;
        let owed = self.promised.load(Ordering::Relaxed).saturating_sub(self.view.borrow().end);
        if is_waited_for { owed } else { 0 }
    }

    /// Has the records before `end` indexed, or nearly all of them. Where waiting is in vain, the view is
    /// stalled, and the caller searches the rest itself.
    pub async fn view_up_to(&self, end: u64) -> View {
        let (mut view, mut wishes) = (self.view.clone(), self.wishes.subscribe());
        if view.borrow().end < end {
            self.wishes.send_modify(|wishes| wishes.end = wishes.end.max(end));
        }
        let damaged = self.wishes.borrow().damaged;
        let caught_up = async {
            let _ = view.wait_for(|it| it.pieces.iter().all(|it| Some(it.id) != damaged)).await;
            let fresh = async { view.wait_for(|it| it.end >= end || it.is_stalled).await.is_ok() };
            let _ = tokio::time::timeout(MAX_FRESH_WAIT, fresh).await;
            let promised = self.promised.load(Ordering::Relaxed);
            view.wait_for(|it| it.end >= promised || it.is_stalled).await.ok().map(|it| it.clone())
        };
        let caught_up = tokio::select! {
            biased;
            _ = wishes.wait_for(|wishes| !wishes.is_on) => None,
            view = caught_up => view,
        };
        caught_up.unwrap_or_else(|| View { is_stalled: true, ..self.view.borrow().clone() })
    }

    /// Has the piece that holds `offset` built again, if it is still part of the index.
    pub fn report_damage(&self, view: &View, offset: u64) {
        let piece = view.pieces.iter().find(|piece| offset < piece.description.end);
        self.wishes.send_modify(|wishes| wishes.damaged = piece.map(|piece| piece.id));
    }
}

type ByNumber = BTreeMap<u32, Arc<Index>>;

pub struct Indexes {
    topics: Topics,
    workers: Arc<Workers>,
    metrics: Arc<Metrics>,
    may_write: bool,
    by_topic: Mutex<HashMap<String, ByNumber>>,
    tasks: TaskTracker,
    stop: CancellationToken,
}

impl Indexes {
    /// If it may not write, it indexes the topics that are searched, whatever their settings, in memory.
    pub fn start(
        topics: Topics,
        workers: Arc<Workers>,
        metrics: Arc<Metrics>,
        may_write: bool,
        stop: CancellationToken,
    ) -> Arc<Self> {
        let (by_topic, tasks) = Default::default();
        let indexes = Arc::new(Self { topics, workers, metrics, may_write, by_topic, tasks, stop });
        if may_write {
            let (own, stop) = (indexes.clone(), indexes.stop.clone());
            indexes.tasks.spawn(stop.run_until_cancelled_owned(own.follow_topics()));
        }
        indexes
    }

    async fn follow_topics(self: Arc<Self>) {
        loop {
            let mut changed = std::pin::pin!(self.topics.changed());
            self.by_topic.lock().retain(|name, _| self.topics.get(name).is_some());
            self.topics.list().iter().for_each(|topic| drop(self.of(&topic.name)));
            let mut indexed = self.metrics.indexed.get();
            while tokio::time::timeout(IDLE, &mut changed).await.is_err() {
                if std::mem::replace(&mut indexed, self.metrics.indexed.get()) == indexed {
                    self.workers.release_idle_builders();
                }
            }
        }
    }

    /// Those of a topic as it is now, started if need be.
    pub fn of(&self, topic: &str) -> Option<Vec<Arc<Index>>> {
        let mut by_topic = self.by_topic.lock();
        let topic = self.topics.get(topic)?;
        let mut known = by_topic.remove(&topic.name).unwrap_or_default();
        let is_on = topic.settings.index == Some(true) || !self.may_write;
        let indexes = ByNumber::from_iter(topic.partitions.iter().map(|(&number, partition)| {
            let known = known.remove(&number).filter(|it| Arc::ptr_eq(&it.partition, partition));
            known.iter().for_each(|index| index.turn(is_on));
            (number, known.unwrap_or_else(|| self.follow(&topic, partition, is_on)))
        }));
        Some(by_topic.entry(topic.name.clone()).or_insert(indexes).values().cloned().collect())
    }

    fn follow(&self, topic: &Topic, partition: &Arc<Partition>, is_on: bool) -> Arc<Index> {
        let (store, workers) = (self.topics.store(), &self.workers);
        let ((publisher, view), (wishes, wished)) =
            (watch::channel(View::default()), watch::channel(Wishes::default()));
        let index =
            Index { partition: partition.clone(), view, wishes, promised: AtomicU64::new(0) };
        index.turn(is_on);
        let saved = Saved::new(store.clone(), &topic.name, partition.number, partition.log.clone());
        let shelf =
            Shelf::new(saved, store.bypass_bytes(), workers.clone(), &self.metrics, publisher);
        let follower = Follower::new(
            partition.clone(),
            shelf,
            workers.clone(),
            self.metrics.clone(),
            wished,
            self.may_write,
        );
        self.tasks.spawn(follower.run(self.stop.clone()));
        Arc::new(index)
    }

    pub async fn close(&self) {
        self.stop.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}
