//! Orders the operations of one disk by priority.

use std::{cell::Cell, pin::pin, time::Duration};

use async_lock::{Semaphore, SemaphoreGuard};
use event_listener::Event;
use futures_util::future::select;

use crate::Host;

/// Two keep a disk streaming.
const SCANS_IN_FLIGHT: usize = 2;
/// After this, an operation goes ahead on a disk that is never quiet.
const LONGEST_YIELD: Duration = Duration::from_millis(100);

/// Who waits for an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// A commit, a checkpoint, or a reader of a few entries. It never waits for the others.
    Urgent,
    /// A reader that is far behind.
    Scan,
    /// Cleaning, scrub or rebuild.
    Upkeep,
}

pub(crate) struct Gate {
    urgent: Cell<usize>,
    quiet: Event,
    scans: Semaphore,
    upkeep: Semaphore,
}

/// Held while an operation is on the disk.
pub(crate) struct Pass<'a> {
    gate: &'a Gate,
    /// `None` if it is urgent.
    slot: Option<SemaphoreGuard<'a>>,
}

impl Gate {
    pub fn new() -> Self {
        Self {
            urgent: Cell::new(0),
            quiet: Event::new(),
            scans: Semaphore::new(SCANS_IN_FLIGHT),
            upkeep: Semaphore::new(1),
        }
    }

    pub async fn enter(&self, priority: Priority, host: &dyn Host) -> Pass<'_> {
        let slot = match priority {
            Priority::Urgent => {
                self.urgent.set(self.urgent.get() + 1);
                return Pass { gate: self, slot: None };
            }
            Priority::Scan => self.scans.acquire().await,
            Priority::Upkeep => self.upkeep.acquire().await,
        };
        if self.urgent.get() > 0 {
            let quiet = async {
                while self.urgent.get() > 0 {
                    self.quiet.listen().await;
                }
            };
            select(pin!(quiet), host.sleep_until(host.now() + LONGEST_YIELD)).await;
        }
        Pass { gate: self, slot: Some(slot) }
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        let urgent = &self.gate.urgent;
        if self.slot.is_none() && urgent.replace(urgent.get() - 1) == 1 {
            self.gate.quiet.notify(usize::MAX);
        }
    }
}
