//! Follows where a log starts and ends, without reading it.

use std::{fmt, ops::Range, sync::Arc};

use crate::{
    Error, Result,
    catalog::{Bounds, Sighting},
    commit::Lane,
    format::Offset,
};

/// A log's start and end, always current and free to look at. Made by [`Log::watch`](crate::Log::watch).
///
/// It shows only what is durable, and shows it before the commit is acknowledged.
#[derive(Clone)]
pub struct Watch {
    pub(super) lane: Arc<Lane>,
    pub(super) bounds: Arc<Bounds>,
}

impl Watch {
    /// From the log's start to its end. Fails with [`Error::NoSuchLog`] or [`Error::Closed`].
    pub fn offsets(&self) -> Result<Range<Offset>> {
        match self.bounds.latest.lock().clone() {
            Sighting::Offsets(offsets) => Ok(offsets),
            Sighting::Deleted => Err(Error::NoSuchLog(self.lane.name.clone())),
            Sighting::Closed => Err(Error::Closed),
        }
    }

    /// Waits until the log ends after `offset`, and then is as [`Watch::offsets`].
    pub async fn past(&self, offset: Offset) -> Result<Range<Offset>> {
        loop {
            let changed = self.bounds.changed.listen();
            let offsets = self.offsets()?;
            if offsets.end > offset {
                return Ok(offsets);
            }
            changed.await;
        }
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Watch").field(&self.lane.name).finish()
    }
}
