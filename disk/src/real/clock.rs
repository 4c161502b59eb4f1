//! Time, timers and randomness.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, Waker},
    time::{Duration, Instant, SystemTime},
};

use futures_util::future::LocalBoxFuture;
use rustix::time::{ClockId, clock_gettime};

use crate::{Host, Uptime};

/// A deadline, and a number that tells timers of one deadline apart.
type TimerKey = (Duration, u64);

/// Timers are entries in a map. The kernel hears only of the first, as the limit of a wait.
#[derive(Default)]
struct Timers {
    waiting: RefCell<BTreeMap<TimerKey, Waker>>,
    made: Cell<u64>,
    fired_until: Cell<Duration>,
}

pub struct Clock {
    start: Instant,
    boot: Option<u64>,
    timers: Rc<Timers>,
}

/// The random last 48 bits of the UUID that the kernel draws when it starts.
fn boot_id() -> Option<u64> {
    let uuid = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    u64::from_str_radix(uuid.trim().rsplit('-').next()?, 16).ok()
}

impl Clock {
    pub fn new() -> Self {
        Self { start: Instant::now(), boot: boot_id(), timers: Rc::default() }
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        self.timers.waiting.borrow().first_key_value().map(|((deadline, _), _)| *deadline)
    }

    pub fn fire_until(&self, now: Duration) {
        self.timers.fired_until.set(now);
        while self.next_deadline().is_some_and(|deadline| deadline <= now) {
            let first = self.timers.waiting.borrow_mut().pop_first();
            first.into_iter().for_each(|(_, waker)| waker.wake());
        }
    }
}

impl Host for Clock {
    fn now(&self) -> Duration {
        self.start.elapsed()
    }

    fn wall_clock_micros(&self) -> i64 {
        let micros = |span: Duration| i64::try_from(span.as_micros()).unwrap_or(i64::MAX);
        SystemTime::UNIX_EPOCH.elapsed().map_or_else(|before| -micros(before.duration()), micros)
    }

    fn uptime(&self) -> Uptime {
        let elapsed = clock_gettime(ClockId::Boottime).try_into().unwrap_or_default();
        Uptime { boot: self.boot, elapsed }
    }

    fn sleep_until(&self, deadline: Duration) -> LocalBoxFuture<'static, ()> {
        let number = self.timers.made.replace(self.timers.made.get() + 1);
        Box::pin(Sleep { timers: self.timers.clone(), key: (deadline, number) })
    }

    fn random(&self) -> u64 {
        getrandom::u64().expect("the kernel gives no random numbers")
    }
}

struct Sleep {
    timers: Rc<Timers>,
    key: TimerKey,
}

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        // Not the live clock: a timeout must not overtake an answer that is waiting to be reaped.
        if self.key.0 <= self.timers.fired_until.get() {
            return Poll::Ready(());
        }
        let mut waiting = self.timers.waiting.borrow_mut();
        waiting
            .entry(self.key)
            .and_modify(|waker| waker.clone_from(context.waker()))
            .or_insert_with(|| context.waker().clone());
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        self.timers.waiting.borrow_mut().remove(&self.key);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_timer_leaves_when_it_fires_or_is_dropped() {
        let clock = Clock::new();
        let second = Duration::from_secs(1);
        let mut sleeps = [1, 2, 2].map(|seconds| clock.sleep_until(seconds * second));
        let mut done = || sleeps.each_mut().map(|sleep| sleep.now_or_never().is_some());
        assert_eq!((done(), clock.next_deadline()), ([false; 3], Some(second)));
        clock.fire_until(second);
        assert_eq!(done(), [true, false, false]);

        let [_, twin, other_twin] = sleeps;
        drop(twin);
        assert_eq!(clock.next_deadline(), Some(2 * second));
        drop(other_twin);
        assert_eq!(clock.next_deadline(), None);
    }
}
