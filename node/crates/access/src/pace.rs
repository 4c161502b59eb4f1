//! Gives up on a client that sends or reads too slowly for the memory that it ties up.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::time::{Instant, Sleep, sleep};

use crate::budget::Budget;

#[derive(Clone, Copy, Debug)]
struct Demand {
    bytes_per_second: f64,
    /// How far a client may fall behind that rate.
    slack: Duration,
}

const AT_LEISURE: Demand = Demand { bytes_per_second: 1024.0, slack: Duration::from_secs(60) };
/// A socket takes more only once a third of its buffer has drained, and that can be megabytes.
const READING_AT_LEISURE: Demand = Demand { slack: Duration::from_secs(3600), ..AT_LEISURE };
const WHILE_OTHERS_WAIT: Demand =
    Demand { bytes_per_second: 262_144.0, slack: Duration::from_secs(5) };
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// A client fell too far behind its [`Pace`].
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the transfer was too slow, and was given up")]
pub struct TooSlow;

/// Times a transfer. Only the time spent waiting for the client counts, and speed earlier in the
/// transfer buys no time later. It is far stricter while other requests wait for memory.
#[derive(Debug)]
pub struct Pace {
    budget: Arc<Budget>,
    at_leisure: Demand,
    behind: Duration,
    /// Up to when the present wait has been counted.
    counted_until: Option<Instant>,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Pace {
    pub(crate) fn new(budget: Arc<Budget>) -> Self {
        Self {
            budget,
            at_leisure: AT_LEISURE,
            behind: Duration::ZERO,
            counted_until: None,
            timer: None,
        }
    }

    /// For timing answers, whose progress shows far more coarsely than that of requests.
    pub fn of_answers(self) -> Self {
        Self { at_leisure: READING_AT_LEISURE, ..self }
    }

    /// Waits for one read or write. Then say what it [moved](Pace::moved).
    pub async fn wait<T>(&mut self, transfer: impl Future<Output = T>) -> Result<T, TooSlow> {
        let mut transfer = pin!(transfer);
        poll_fn(|cx| match transfer.as_mut().poll(cx) {
            Poll::Ready(done) => Poll::Ready(Ok(done)),
            Poll::Pending => self.poll_stalled(cx).map(Err),
        })
        .await
    }

    /// Ends a wait, and credits the client with `bytes`.
    pub fn moved(&mut self, bytes: usize) {
        let waited = self.counted_until.take().map_or(Duration::ZERO, |it| it.elapsed());
        let earned = Duration::from_secs_f64(bytes as f64 / self.demand().bytes_per_second);
        self.behind = (self.behind + waited).saturating_sub(earned);
    }

    /// For use when a read or write is pending. Ready once the client is to be given up.
    pub fn poll_stalled(&mut self, cx: &mut Context<'_>) -> Poll<TooSlow> {
        loop {
            let now = Instant::now();
            self.behind += now - self.counted_until.replace(now).unwrap_or(now);
            if self.behind > self.demand().slack {
                return Poll::Ready(TooSlow);
            }
            let timer = self.timer.get_or_insert_with(|| Box::pin(sleep(LOOK_EVERY)));
            ready!(timer.as_mut().poll(cx));
            timer.as_mut().reset(now + LOOK_EVERY);
        }
    }

    fn demand(&self) -> Demand {
        if self.budget.is_contended() { WHILE_OTHERS_WAIT } else { self.at_leisure }
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use super::*;

    /// Whether the client is kept after a wait, which then ends with `bytes`.
    fn survives(pace: &mut Pace, seconds: u64, bytes: usize) -> bool {
        pace.counted_until = Some(Instant::now() - Duration::from_secs(seconds));
        let is_kept = pace.poll_stalled(&mut Context::from_waker(Waker::noop())).is_pending();
        pace.moved(bytes);
        is_kept
    }

    #[tokio::test]
    async fn a_trickle_is_given_up_whatever_came_before() {
        let mut pace = Pace::new(Budget::new(1 << 20));
        assert!((0..10).all(|_| survives(&mut pace, 25, 1 << 20)));
        assert_eq!([(); 3].map(|()| survives(&mut pace, 25, 1)), [true, true, false]);
        let mut reader = Pace::new(Budget::new(1 << 20)).of_answers();
        assert!((0..10).all(|_| survives(&mut reader, 200, 1 << 20)), "as 5 KiB/s looks");
    }

    #[tokio::test]
    async fn a_short_stall_is_too_long_while_others_wait() {
        let budget = Budget::new(1 << 20);
        let [mut held, mut wanting] = [(); 2].map(|()| budget.permit(0));
        held.grow(1 << 19).await;
        let mut waiting = pin!(wanting.grow(1 << 19));
        assert!(waiting.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        assert!(!survives(&mut Pace::new(budget).of_answers(), 6, 0));
    }
}
