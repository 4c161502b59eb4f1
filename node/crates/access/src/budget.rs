//! The memory that requests and answers in flight share.
//!
//! Holders that all wait for more would wait for ever. So one of them at a time may overdraw: it gets
//! whatever it asks for until it is done. The peak is thus the budget and one request.

use std::sync::Arc;

use prometheus_client::{metrics::gauge::Gauge, registry::Registry};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Semaphores count in these, so that any length fits their `u32`.
const UNIT_BYTES: usize = 1 << 10;
/// Permits up to this size also have an eighth of the budget to themselves, so that heartbeats and
/// single lines do not queue behind bulk.
const SMALL_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub(crate) struct Budget {
    common: Arc<Semaphore>,
    common_units: u32,
    small: Arc<Semaphore>,
    overdraft: Arc<Semaphore>,
    held_bytes: Gauge,
    waiters: Gauge,
}

pub(crate) fn units(bytes: usize) -> u32 {
    u32::try_from(bytes.div_ceil(UNIT_BYTES)).unwrap_or(u32::MAX)
}

impl Budget {
    pub fn new(bytes: usize) -> Arc<Self> {
        let small_units = units(bytes) / 8;
        let common_units = units(bytes) - small_units;
        Arc::new(Self {
            common: Arc::new(Semaphore::new(common_units as usize)),
            common_units,
            small: Arc::new(Semaphore::new(small_units as usize)),
            overdraft: Arc::new(Semaphore::new(1)),
            held_bytes: Gauge::default(),
            waiters: Gauge::default(),
        })
    }

    pub fn permit(self: &Arc<Self>, expected_bytes: usize) -> Permit {
        let (budget, is_bulk) = (self.clone(), expected_bytes > SMALL_BYTES);
        Permit { budget, is_bulk, bytes: 0, common: None, small: None, overdraft: None }
    }

    /// Counts a waiter until it is dropped.
    pub fn waiting(&self) -> Waiting<'_> {
        self.waiters.inc();
        Waiting(&self.waiters)
    }

    pub fn has_memory_to_spare(&self) -> bool {
        self.common.available_permits() > self.common_units as usize / 2
    }

    pub fn is_contended(&self) -> bool {
        self.waiters.get() > 0
    }

    pub fn register(&self, registry: &mut Registry) {
        let (held, waiters) = (self.held_bytes.clone(), self.waiters.clone());
        registry.register(
            "request_memory_bytes",
            "Memory lent to requests and answers in flight",
            held,
        );
        registry.register("requests_waiting", "Requests that wait for memory", waiters);
    }
}

pub(crate) struct Waiting<'a>(&'a Gauge);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.dec();
    }
}

/// Memory that a request may use, until this is dropped.
///
/// To get more while you hold one, [grow](Permit::grow) it: waiting for a second can deadlock. Wait
/// for a client only at a [`Pace`](crate::Pace), and not at all for records that may never come.
#[derive(Debug)]
#[must_use = "the memory is given back when the permit is dropped"]
pub struct Permit {
    budget: Arc<Budget>,
    /// Whether it is expected to outgrow the small ones, in whose share it would then wait.
    is_bulk: bool,
    bytes: usize,
    common: Option<OwnedSemaphorePermit>,
    small: Option<OwnedSemaphorePermit>,
    overdraft: Option<OwnedSemaphorePermit>,
}

fn merge(held: &mut Option<OwnedSemaphorePermit>, more: OwnedSemaphorePermit) {
    match held {
        Some(held) => held.merge(more),
        None => *held = Some(more),
    }
}

fn count(held: &Option<OwnedSemaphorePermit>) -> u32 {
    held.as_ref().map_or(0, |it| it.num_permits() as u32)
}

impl Permit {
    /// How much it stands for.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Adds to it if that takes no waiting.
    pub fn try_grow(&mut self, more_bytes: usize) -> bool {
        let (lacking, is_small) = self.need(more_bytes);
        let take = |pool: &Arc<Semaphore>| pool.clone().try_acquire_many_owned(lacking).ok();
        if lacking > 0 && self.overdraft.is_none() {
            if let Some(got) = take(&self.budget.common) {
                merge(&mut self.common, got);
            } else if let Some(got) = is_small.then(|| take(&self.budget.small)).flatten() {
                merge(&mut self.small, got);
            } else {
                return false;
            }
        }
        self.add(more_bytes);
        true
    }

    /// Adds to it, in turn with other requests. It cannot deadlock. The caller bounds how large one
    /// permit gets. On a blocking thread, use it with `Handle::block_on`.
    pub async fn grow(&mut self, more_bytes: usize) {
        if self.try_grow(more_bytes) {
            return;
        }
        let (lacking, is_small) = self.need(more_bytes);
        let budget = self.budget.clone();
        let fits = lacking <= budget.common_units;
        let _waiting = budget.waiting();
        // No semaphore is ever closed, so no branch fails.
        tokio::select! {
            biased;
            Ok(got) = budget.common.clone().acquire_many_owned(lacking), if fits => {
                merge(&mut self.common, got);
            }
            Ok(got) = budget.small.clone().acquire_many_owned(lacking), if is_small => {
                merge(&mut self.small, got);
            }
            Ok(turn) = budget.overdraft.clone().acquire_owned(), if self.bytes > 0 || !fits => {
                self.overdraft = Some(turn);
            }
        }
        self.add(more_bytes);
    }

    /// Gives back all but `bytes`.
    pub fn shrink_to(&mut self, bytes: usize) {
        let bytes = bytes.min(self.bytes);
        self.budget.held_bytes.dec_by((self.bytes - bytes) as i64);
        self.bytes = bytes;
        let Some(mut spare) = self.held_units().checked_sub(units(bytes)) else { return };
        self.overdraft = None;
        for held in [&mut self.small, &mut self.common].into_iter().flatten() {
            let part = spare.min(held.num_permits() as u32);
            drop(held.split(part as usize));
            spare -= part;
        }
    }

    fn held_units(&self) -> u32 {
        count(&self.common) + count(&self.small)
    }

    /// The units that it lacks for `more_bytes`, and whether it would still be small.
    fn need(&self, more_bytes: usize) -> (u32, bool) {
        let total = self.bytes.saturating_add(more_bytes);
        (units(total).saturating_sub(self.held_units()), total <= SMALL_BYTES && !self.is_bulk)
    }

    fn add(&mut self, more_bytes: usize) {
        self.bytes += more_bytes;
        self.budget.held_bytes.inc_by(more_bytes as i64);
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.budget.held_bytes.dec_by(self.bytes as i64);
    }
}

#[cfg(test)]
mod tests {
    use std::{
        pin::{Pin, pin},
        task::{Context, Waker},
    };

    use tokio::task::{JoinSet, yield_now};

    use super::*;

    const MIB: usize = 1 << 20;

    fn is_ready(future: Pin<&mut impl Future>) -> bool {
        future.poll(&mut Context::from_waker(Waker::noop())).is_ready()
    }

    #[tokio::test]
    async fn holders_that_all_need_more_finish_within_the_budget_and_one_request() {
        for seed in 0..20 {
            let (budget, mut requests) = (Budget::new(MIB), JoinSet::new());
            for number in 0..100 {
                let (budget, mut random) =
                    (budget.clone(), fastrand::Rng::with_seed(seed * 100 + number));
                requests.spawn(async move {
                    let mut permit = budget.permit(0);
                    for _ in 0..8 {
                        let most = [100, MIB / 50, MIB / 4][random.usize(..3)];
                        permit.grow(random.usize(..most)).await;
                        assert!(budget.held_bytes.get() <= 3 * MIB as i64);
                        yield_now().await;
                        if random.u8(..4) == 0 {
                            permit.shrink_to(random.usize(..=permit.bytes()));
                        }
                    }
                });
            }
            requests.join_all().await;
            let free = budget.common.available_permits() + budget.small.available_permits();
            assert_eq!((free * UNIT_BYTES, budget.held_bytes.get()), (MIB, 0));
        }
    }

    #[tokio::test]
    async fn a_small_request_passes_those_that_wait_for_much() {
        let budget = Budget::new(MIB);
        let [mut held, mut large, mut small] = [(); 3].map(|()| budget.permit(0));
        held.grow(MIB / 2).await;
        let mut waiting = pin!(large.grow(MIB / 2));
        assert!(!is_ready(waiting.as_mut()) && budget.is_contended());
        assert!(!budget.permit(MIB).try_grow(1), "the start of a large one is not small");
        assert!(small.try_grow(SMALL_BYTES) && !small.try_grow(1));
        held.shrink_to(MIB / 4);
        assert!(is_ready(waiting) && !budget.is_contended());
    }

    #[tokio::test]
    async fn requests_larger_than_the_budget_take_turns() {
        let budget = Budget::new(MIB);
        let [mut first, mut second] = [(); 2].map(|()| budget.permit(0));
        first.grow(5 * MIB).await;
        let mut waiting = pin!(second.grow(5 * MIB));
        assert!(!is_ready(waiting.as_mut()));
        drop(first);
        assert!(is_ready(waiting));
    }
}
