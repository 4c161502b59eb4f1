//! What an operator can ask of a store.

use super::Store;
use crate::{DiskChange, Loss, Result, Scrubbed, store::Condition};

/// What is known to be gone.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Losses {
    /// The offsets that cannot be read.
    pub ranges: Vec<Loss>,
    /// Why the latest commits may be missing, if they may. Each log is then known only up to its end.
    pub tail: Option<String>,
}

impl Store {
    /// Trims every log as far as its [`Retention`](crate::Retention) allows. The store also does so by
    /// itself, up to a thirty-second of the limit late.
    pub async fn expire(&self) -> Result<()> {
        self.link.run(async |parts| parts.writable()?.upkeep.expiry.expire_all().await).await
    }

    /// Flushes, expires, cleans the bands that are at most three quarters full, and gives the freed
    /// space back to the file system. The store also does all that by itself, in time.
    pub async fn tidy(&self) -> Result<()> {
        self.settle().await;
        self.link.run(async |parts| parts.writable()?.upkeep.tidy().await).await
    }

    /// Verifies every block on the HDDs that is in use, and repairs what it can. It gives way to reads
    /// and writes. Once asked for it goes on, if need be after a crash, even if this is dropped.
    pub async fn scrub(&self) -> Result<Scrubbed> {
        self.link.run(async |parts| parts.upkeep.scrub.demand().await).await
    }

    /// Adds, replaces or removes a disk, and returns once that decision is durable. Data then moves in
    /// the background; [`Store::rebuild`] waits for it.
    ///
    /// It makes none of the checks that keep a disk with other data from being overwritten. For real
    /// disks, [`Folder`](crate::Folder) has calls that do.
    pub async fn change_disks(&self, change: DiskChange) -> Result<()> {
        self.link.run(async |parts| parts.change_disks(change).await).await
    }

    /// Rebuilds what was on missing or failed HDDs, without a grace period, and empties those that are
    /// leaving. It returns when no more can be done, and fails if a disk then still cannot leave.
    pub async fn rebuild(&self) -> Result<()> {
        self.link.run(async |parts| parts.writable()?.upkeep.rebuild.demand().await).await
    }

    /// Lists what is lost with missing disks, and what scrubs and reads have found beyond repair.
    pub async fn losses(&self) -> Result<Losses> {
        let losses = self.link.run(async |parts| {
            let ranges = parts.upkeep.repair.find_losses().await;
            let Condition { lost_tail, untrusted, .. } = &parts.condition;
            Ok(Losses { ranges, tail: lost_tail.clone().or_else(|| untrusted.clone()) })
        });
        losses.await
    }

    /// **Gives up for good** the ranges that [`Store::losses`] lists, and returns them. Reading them then
    /// gives [`Error::Skipped`](crate::Error::Skipped), and the store no longer counts as damaged.
    pub async fn give_up_losses(&self) -> Result<Vec<Loss>> {
        self.link.run(async |parts| parts.writable()?.upkeep.give_up_losses().await).await
    }
}
