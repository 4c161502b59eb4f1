//! Waiting within the engine's one task.
//!
//! Whenever anything wakes the engine, it takes a turn: it polls commits, reads, upkeep, the
//! checkpointer and the disk checks, in that order. So a later part can wait for what an earlier one does
//! without a waker. A part that acts on an earlier one asks for another turn.

use std::{future::poll_fn, task::Poll};

/// Resolves in the first turn in which `condition` gives a value.
pub(crate) async fn until<T>(mut condition: impl FnMut() -> Option<T>) -> T {
    poll_fn(|_| condition().map_or(Poll::Pending, Poll::Ready)).await
}

/// Asks for another turn after this one.
pub(crate) async fn again() {
    poll_fn(|cx| {
        cx.waker().wake_by_ref();
        Poll::Ready(())
    })
    .await;
}
