//! Stops blocking work that nobody waits for any more.

use std::{
    io,
    sync::{Arc, Weak},
};

use tokio::sync::OwnedSemaphorePermit;

/// Runs out when the search gives up its turn: on a timeout, or because its caller has gone.
#[derive(Clone)]
pub struct Patience(Weak<OwnedSemaphorePermit>);

impl Patience {
    pub fn during(turn: &Arc<OwnedSemaphorePermit>) -> Self {
        Self(Arc::downgrade(turn))
    }

    #[inline]
    pub fn check(&self) -> io::Result<()> {
        match self.0.strong_count() {
            0 => Err(io::ErrorKind::TimedOut.into()),
            _ => Ok(()),
        }
    }
}
