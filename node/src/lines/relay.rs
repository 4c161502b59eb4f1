//! Appends that one thread sends and another awaits, beside other writers, with no gap after a failure.
//!
//! The engine fails whatever follows a failed append, but only until that failure has been seen. So
//! the seeing and the sending take turns, and nothing is sent afterwards.

use std::{future::poll_fn, sync::Arc, task::Poll};

use futures_lite::FutureExt;
use parking_lot::Mutex;
use stripelog_engine::{Commit, Offset, Pending, Result, Wait};

#[derive(Clone, Default)]
pub struct Relay {
    has_ended: Arc<Mutex<bool>>,
}

impl Relay {
    /// `None` once it has ended.
    pub fn submit(&self, commit: Commit) -> Option<Pending<Vec<Offset>>> {
        let has_ended = self.has_ended.lock();
        (!*has_ended).then(|| commit.submit())
    }

    pub fn wait(&self, mut commit: Pending<Vec<Offset>>) -> Result<Vec<Offset>> {
        let landing = poll_fn(|context| {
            let mut has_ended = self.has_ended.lock();
            let outcome = commit.poll(context);
            *has_ended |= matches!(outcome, Poll::Ready(Err(_)));
            outcome
        });
        landing.wait()
    }

    /// To be called before any commit is dropped unseen.
    pub fn end(&self) {
        *self.has_ended.lock() = true;
    }
}
