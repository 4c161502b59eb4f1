//! Waiting for a commit, with or without an executor.

use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use futures_channel::oneshot;
use futures_util::FutureExt;

use crate::{
    Error, Result,
    commit::{Answer, Outputs},
    store::Inbox,
};

/// A commit that has taken its place in the order. It resolves once the commit is durable.
///
/// Dropping it does not withdraw the commit; it only gives up learning the outcome.
#[must_use = "only awaiting it tells whether the commit is durable"]
pub struct Pending<T> {
    /// `None` if the store was closed, or once resolved.
    answer: Option<oneshot::Receiver<Answer>>,
    inbox: Arc<Inbox>,
    weight: usize,
    convert: fn(Outputs) -> T,
}

impl<T> Pending<T> {
    pub(super) fn new(
        answer: Option<oneshot::Receiver<Answer>>,
        inbox: Arc<Inbox>,
        weight: usize,
        convert: fn(Outputs) -> T,
    ) -> Self {
        Self { answer, inbox, weight, convert }
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        let Some(answer) = &mut self.answer else { return Poll::Ready(Err(Error::Closed)) };
        let answer = ready!(answer.poll_unpin(cx));
        self.answer = None;
        Poll::Ready(match answer {
            Ok(Ok(outputs)) => Ok((self.convert)(outputs)),
            Ok(Err(failure)) => Err(failure.error),
            Err(oneshot::Canceled) => Err(Error::stopped()),
        })
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        if let Some(answer) = &mut self.answer {
            answer.close();
            if !matches!(answer.try_recv(), Ok(Some(_))) {
                self.inbox.note_abandoned(self.weight);
            }
        }
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}

/// Lets plain threads call the store: write `.wait()` where async code has `.await`.
pub trait Wait: IntoFuture + Sized {
    /// Blocks this thread until the outcome is known.
    fn wait(self) -> Self::Output {
        futures_lite::future::block_on(self.into_future())
    }
}

impl<F: IntoFuture> Wait for F {}
