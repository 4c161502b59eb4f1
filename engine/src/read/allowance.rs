//! Bounds the memory of the reads that are under way.

use std::cell::Cell;

use async_lock::Semaphore;
use event_listener::Event;

pub(super) struct Allowance {
    used_bytes: Cell<usize>,
    limit_bytes: usize,
    /// Keeps small reads from overtaking a large one for ever.
    turnstile: Semaphore,
    returned: Event,
}

pub(super) struct Grant<'a>(&'a Allowance, usize);

impl Allowance {
    pub fn new(limit_bytes: usize) -> Self {
        Self {
            used_bytes: Cell::new(0),
            limit_bytes,
            turnstile: Semaphore::new(1),
            returned: Event::new(),
        }
    }

    /// A read larger than the whole allowance runs alone.
    pub async fn take(&self, bytes: usize) -> Grant<'_> {
        let bytes = bytes.min(self.limit_bytes);
        let _first_in_line = self.turnstile.acquire().await;
        while self.used_bytes.get() + bytes > self.limit_bytes {
            self.returned.listen().await;
        }
        self.used_bytes.set(self.used_bytes.get() + bytes);
        Grant(self, bytes)
    }
}

impl Drop for Grant<'_> {
    fn drop(&mut self) {
        self.0.used_bytes.set(self.0.used_bytes.get() - self.1);
        self.0.returned.notify(usize::MAX);
    }
}
