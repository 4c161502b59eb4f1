//! The loop of an engine thread.

use std::{
    cell::RefCell,
    convert::Infallible,
    io,
    pin::pin,
    rc::Rc,
    sync::{Arc, mpsc},
    task::{Context, Poll, Waker},
    time::Duration,
};

use super::{
    attached::{AttachedDisk, Intake},
    backend::Backend,
    clock::Clock,
    file::DiskFile,
    signal::Signal,
};
use crate::{Disk, Host};

/// How long a dropped runtime waits for unfinished IO.
const GRACE: Duration = Duration::from_secs(2);
/// Keeps far deadlines within what the kernel's timeouts can express.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// Runs one future on the calling thread, together with its IO and its timers.
///
/// Dropping it waits up to two seconds for unfinished IO. What is still unfinished then goes on in
/// the background, and keeps its memory and its disk's lock until it ends.
///
/// With io_uring, the kernel does not let a thread exit while one of its flushes hangs. To wait for
/// a runtime's end, have its thread send a message after dropping it, and do not join the thread.
pub struct Runtime {
    backend: Backend,
    clock: Rc<Clock>,
    signal: Arc<Signal>,
    running: RefCell<()>,
    // Fields drop in this order: no more jobs can start, and then the last ones are awaited.
    intake: Rc<Intake>,
    _stragglers: Stragglers,
}

impl Runtime {
    /// A runtime for the calling thread.
    pub fn new(backend: Backend) -> io::Result<Runtime> {
        let signal = Signal::new()?;
        let (backend, driver) = backend.start(&signal)?;
        let (busy, all_done) = mpsc::channel();
        Ok(Runtime {
            backend,
            clock: Rc::new(Clock::new()),
            signal,
            running: RefCell::new(()),
            intake: Rc::new(Intake { driver: RefCell::new(driver), busy }),
            _stragglers: Stragglers(all_done),
        })
    }

    /// The back end in use, which is never [`Backend::Auto`].
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// Time and randomness. Its timers fire only within [`Runtime::block_on`].
    pub fn host(&self) -> Rc<dyn Host> {
        self.clock.clone()
    }

    /// Makes a disk of `file`. Its IO is sure to make progress only within [`Runtime::block_on`].
    pub fn attach(&self, file: DiskFile) -> Rc<dyn Disk> {
        Rc::new(AttachedDisk::new(file, Rc::downgrade(&self.intake)))
    }

    /// Runs `future` to its end. Any thread may wake it.
    ///
    /// # Panics
    /// If it is called from within a future that this runtime is running.
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        let _running = self.running.try_borrow_mut().expect("block_on cannot be nested");
        let mut future = pin!(future);
        let waker = Waker::from(self.signal.clone());
        let mut context = Context::from_waker(&waker);
        waker.wake_by_ref();
        loop {
            if self.signal.take()
                && let Poll::Ready(output) = future.as_mut().poll(&mut context)
            {
                return output;
            }
            self.turn();
        }
    }

    fn turn(&self) {
        // Timers fire only up to a time from before the reaping. So if the process stands still,
        // IO that ended meanwhile is seen before its timeout.
        let now = self.clock.now();
        let until_timer = self.clock.next_deadline().unwrap_or(Duration::MAX).saturating_sub(now);
        let mut driver = self.intake.driver.borrow_mut();
        if !until_timer.is_zero() && self.signal.park() {
            driver.turn(until_timer.min(LONGEST_WAIT));
            // Before reaping, so that this thread's own wakes do not ring the bell.
            self.signal.unpark();
        } else {
            driver.turn(Duration::ZERO);
        }
        driver.reap();
        self.clock.fire_until(now);
    }
}

struct Stragglers(mpsc::Receiver<Infallible>);

impl Drop for Stragglers {
    fn drop(&mut self) {
        if self.0.recv_timeout(GRACE) == Err(mpsc::RecvTimeoutError::Timeout) {
            tracing::warn!("a disk has not answered in {GRACE:?}; it stays locked until it does");
        }
    }
}
