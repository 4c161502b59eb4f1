//! The threads and the memory that all partitions share.

use std::{io, ops::Range, sync::Arc};

use parking_lot::Mutex;
use stripelog_engine::{Log, TimeRange};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::budget::Budget;
use crate::{
    SearchOptions,
    build::{Builder, Built, index_log},
    piece::{self, Cache, Description, Piece},
};

/// Runs `work` off the runtime's threads. Tantivy trusts its files, so a panic counts as their damage.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

pub struct Workers {
    pub threads: usize,
    pub budget: Budget,
    pub cache: Arc<Cache>,
    /// A partition holds one from building pieces until it has saved them, so slow disks pile up none.
    pub turns: Semaphore,
    builders: Arc<Semaphore>,
    idle_builders: Mutex<Vec<Builder>>,
    merges: Arc<Semaphore>,
}

impl Workers {
    pub fn new(options: &SearchOptions) -> Arc<Self> {
        let (threads, budget) = (options.threads.max(1), Budget::of(options));
        Arc::new(Self {
            threads,
            budget,
            cache: Arc::new(Cache::new(budget.cache)),
            turns: Semaphore::new(threads + 1),
            builders: Arc::new(Semaphore::new(threads)),
            idle_builders: Mutex::default(),
            merges: Arc::new(Semaphore::new(1)),
        })
    }

    /// Makes a piece of the entries at `offsets` that overlap `times`, or of as many as fit.
    pub async fn build(
        self: &Arc<Self>,
        log: &Log,
        offsets: Range<u64>,
        times: TimeRange,
    ) -> io::Result<Built> {
        let permit = self.builders.clone().acquire_owned().await.map_err(io::Error::other)?;
        let (workers, log) = (self.clone(), log.clone());
        blocking(move || {
            let mut builder = workers.idle_builders.lock().pop().unwrap_or_default();
            let built = index_log(&mut builder, &log, offsets, times, workers.budget.builder);
            // One huge record must not keep its memory for good.
            if builder.load() <= 2 * workers.budget.builder {
                workers.idle_builders.lock().push(builder);
            }
            drop(permit);
            built
        })
        .await
    }

    pub fn release_idle_builders(&self) {
        self.idle_builders.lock().clear();
    }

    /// Saved pieces are merged by one partition at a time.
    pub fn turn_to_merge(&self) -> Option<OwnedSemaphorePermit> {
        self.merges.clone().try_acquire_owned().ok()
    }

    /// Merges pieces that follow each other.
    pub fn merge(
        &self,
        pieces: &[Arc<Piece>],
    ) -> impl Future<Output = io::Result<Arc<Piece>>> + use<> {
        let (pieces, cache) = (pieces.to_vec(), self.cache.clone());
        blocking(move || {
            let readers =
                pieces.iter().map(|piece| piece.load()).collect::<io::Result<Vec<_>>>()?;
            let covered = pieces[0].description.start..pieces[pieces.len() - 1].description.end;
            let sum =
                |of: fn(&Description) -> u64| pieces.iter().map(|it| of(&it.description)).sum();
            let mut merged = piece::merge(&readers, covered, sum(|it| it.words))?;
            merged.description.lost = sum(|it| it.lost);
            merged.description.cut = sum(|it| it.cut);
            Ok(Piece::in_memory(merged, &cache))
        })
    }
}
