//! Keeps a failed append from leaving a gap among those sent through the same handle.
//!
//! Appends carry the handle's generation. A failure fails the rest of its generation, and the next
//! generation begins only when the caller has seen the error, or has given up seeing it.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use crate::format::{LogId, Role};

#[derive(Debug)]
pub(crate) struct Lane {
    pub id: LogId,
    /// A log, or a staged blob.
    pub role: Role,
    pub name: String,
    generation: AtomicU64,
    /// Generations below this have failed.
    failed_below: AtomicU64,
}

impl Lane {
    pub fn new(id: LogId, role: Role, name: String) -> Arc<Self> {
        Arc::new(Self {
            id,
            role,
            name,
            generation: AtomicU64::new(0),
            failed_below: AtomicU64::new(0),
        })
    }
}

/// A lane, and its generation when an append was submitted.
#[derive(Debug)]
pub(crate) struct Ticket {
    pub lane: Arc<Lane>,
    generation: u64,
}

impl Ticket {
    pub fn new(lane: Arc<Lane>) -> Self {
        Self { generation: lane.generation.load(Relaxed), lane }
    }

    /// Takes the present generation, for a commit that was built earlier than it is submitted.
    pub fn renew(&mut self) {
        self.generation = self.lane.generation.load(Relaxed);
    }

    pub fn follows_failure(&self) -> bool {
        self.generation < self.lane.failed_below.load(Relaxed)
    }

    pub fn fail(self) -> Fence {
        self.lane.failed_below.fetch_max(self.generation + 1, Relaxed);
        Fence(self)
    }
}

/// Travels with an error. Dropping it starts the lane's next generation.
#[derive(Debug)]
pub(crate) struct Fence(Ticket);

impl Drop for Fence {
    fn drop(&mut self) {
        self.0.lane.generation.fetch_max(self.0.generation + 1, Relaxed);
    }
}
