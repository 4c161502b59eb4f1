//! The waker of the root future.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering},
    },
    task::Wake,
    time::Duration,
};

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

const RUNNING: u8 = 0;
const WOKEN: u8 = 1;
const PARKED: u8 = 2;

/// A wake costs one atomic swap. Only the first wake of a parked thread also rings the bell.
pub struct Signal {
    state: AtomicU8,
    bell: OwnedFd,
}

impl Signal {
    pub fn new() -> io::Result<Arc<Self>> {
        let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Arc::new(Self { state: AtomicU8::new(RUNNING), bell }))
    }

    /// An eventfd that is written when it rings.
    pub fn bell(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }

    /// Whether there was a wake since the last call.
    pub fn take(&self) -> bool {
        self.state.swap(RUNNING, Ordering::Acquire) == WOKEN
    }

    /// Says that the thread is about to wait, unless it has been woken and so must not.
    pub fn park(&self) -> bool {
        self.change(RUNNING, PARKED)
    }

    pub fn unpark(&self) {
        self.change(PARKED, RUNNING);
    }

    /// Waits up to `patience` for the bell. It may return early.
    pub fn wait(&self, patience: Duration) {
        if patience.is_zero() {
            return;
        }
        let timeout = Timespec::try_from(patience).ok();
        if poll(&mut [PollFd::new(&self.bell, PollFlags::IN)], timeout.as_ref()) == Ok(1) {
            // Reading silences the bell. It fails only if the bell is silent already.
            let _ = rustix::io::read(&self.bell, &mut [0; 8]);
        }
    }

    fn change(&self, from: u8, to: u8) -> bool {
        self.state.compare_exchange(from, to, Ordering::Relaxed, Ordering::Relaxed).is_ok()
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.swap(WOKEN, Ordering::Release) == PARKED {
            // It fails only when the counter is full, after 2^64 rings.
            let _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rings(signal: &Signal) -> u64 {
        let mut count = [0; 8];
        rustix::io::read(signal.bell(), &mut count).map_or(0, |_| u64::from_ne_bytes(count))
    }

    #[test]
    fn only_the_first_wake_of_a_parked_thread_makes_a_system_call() {
        let signal = Signal::new().unwrap();
        signal.wake_by_ref();
        assert!(!signal.park());
        assert_eq!((rings(&signal), signal.take()), (0, true));

        assert!(signal.park());
        (0..3).for_each(|_| signal.wake_by_ref());
        signal.unpark();
        assert_eq!((rings(&signal), signal.take(), signal.take()), (1, true, false));
    }
}
