//! The part of the budget that long answers can hold, which they do at their clients' speed.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::budget::{Budget, Permit, units};

/// Half of the budget, so that writes always have the rest.
pub(crate) struct ReadersShare {
    budget: Arc<Budget>,
    bytes: usize,
    free: Arc<Semaphore>,
}

/// Memory for a long answer. It never waits for more, and never overdraws.
#[derive(Debug)]
pub struct ReaderPermit {
    permit: Permit,
    share: OwnedSemaphorePermit,
    bytes: usize,
}

impl ReadersShare {
    pub fn new(budget: Arc<Budget>, budget_bytes: usize) -> Self {
        let bytes = budget_bytes / 2;
        Self { budget, bytes, free: Arc::new(Semaphore::new(units(bytes) as usize)) }
    }

    /// One that needs more than the whole share takes the whole share.
    pub async fn reserve(&self, bytes: usize) -> ReaderPermit {
        let counted = bytes.min(self.bytes);
        let share = match self.free.clone().try_acquire_many_owned(units(counted)) {
            Ok(share) => share,
            Err(_) => {
                let _waiting = self.budget.waiting();
                let share = self.free.clone().acquire_many_owned(units(counted));
                share.await.expect("it is never closed")
            }
        };
        let mut permit = self.budget.permit(counted);
        permit.grow(counted).await;
        ReaderPermit { permit, share, bytes }
    }
}

impl ReaderPermit {
    /// Whether it stands for `bytes` in all, after growing if there is room at once.
    pub fn try_cover(&mut self, bytes: usize) -> bool {
        let more = bytes.saturating_sub(self.bytes);
        match self.share.semaphore().clone().try_acquire_many_owned(units(more)) {
            Ok(share) if self.permit.try_grow(more) => self.share.merge(share),
            _ => return false,
        }
        self.bytes += more;
        true
    }
}

#[cfg(test)]
mod tests {
    use std::{
        pin::pin,
        task::{Context, Waker},
    };

    use super::*;

    const MIB: usize = 1 << 20;

    #[tokio::test]
    async fn readers_leave_room_for_writes() {
        let budget = Budget::new(8 * MIB);
        let share = ReadersShare::new(budget.clone(), 8 * MIB);
        let mut reader = share.reserve(MIB).await;
        assert!(reader.try_cover(4 * MIB) && !reader.try_cover(5 * MIB));
        let mut next = pin!(share.reserve(100 * MIB));
        assert!(next.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        assert!(budget.is_contended() && budget.permit(0).try_grow(3 * MIB));
        drop(reader);
        assert!(next.await.try_cover(100 * MIB));
    }
}
