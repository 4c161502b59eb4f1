//! Keeps track of the reads that were overtaken by a rebuild from the other shards.
//!
//! They cannot be cancelled. Running them to their ends keeps their disk's limits and its timeout in
//! force, and while a disk has one, reads go around it from the start.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    task::{Context, Poll},
    time::Duration,
};

use async_lock::{Semaphore, SemaphoreGuard};
use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use stripelog_disk::{DiskId, Member};

use crate::members::Members;

/// A hedge reads k times as much, which an overloaded node cannot afford for many.
const HEDGES_AT_ONCE: usize = 8;
/// About what a seek and a turn of the platter can take.
const LEAST_PATIENCE: Duration = Duration::from_millis(25);
/// 80 MB/s, which any HDD does.
const PATIENCE_PER_BLOCK: Duration = Duration::from_micros(50);

pub(crate) struct Hedges {
    slots: Semaphore,
    stragglers: RefCell<FuturesUnordered<LocalBoxFuture<'static, DiskId>>>,
    counts: RefCell<BTreeMap<DiskId, usize>>,
}

impl Default for Hedges {
    fn default() -> Self {
        let slots = Semaphore::new(HEDGES_AT_ONCE);
        Self { slots, stragglers: RefCell::default(), counts: RefCell::default() }
    }
}

impl Hedges {
    pub(super) fn is_behind(&self, hdd: &Member) -> bool {
        hdd.is_slow() || self.counts.borrow().contains_key(&hdd.label.disk)
    }

    /// Resolves when a read of `blocks` that starts now has taken unusually long.
    pub(super) async fn patience(
        &self,
        members: &Members,
        hdd: &Member,
        blocks: usize,
    ) -> SemaphoreGuard<'_> {
        let host = &members.context.host;
        let began = host.now() + PATIENCE_PER_BLOCK * blocks as u32;
        host.sleep_until(began + LEAST_PATIENCE).await;
        let usual = members.among_peers(hdd, |pace| pace.typical_read).unwrap_or_default();
        host.sleep_until(began + 2 * usual).await;
        self.slots.acquire().await
    }

    pub(super) fn leave_behind(&self, disk: DiskId, read: impl Future + 'static) {
        *self.counts.borrow_mut().entry(disk).or_default() += 1;
        self.stragglers.borrow().push(read.map(move |_| disk).boxed_local());
    }

    /// Called in every turn, after the reads.
    pub fn poll(&self, cx: &mut Context<'_>) {
        let (mut stragglers, mut counts) = (self.stragglers.borrow_mut(), self.counts.borrow_mut());
        while !stragglers.is_empty()
            && let Poll::Ready(Some(disk)) = stragglers.poll_next_unpin(cx)
        {
            counts.entry(disk).and_modify(|count| *count -= 1);
            counts.retain(|_, count| *count > 0);
        }
    }
}
