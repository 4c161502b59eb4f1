//! Checks the disks that were set aside, and takes back those that pass.

use futures_util::future::join_all;
use stripelog_disk::Member;

use super::Members;
use crate::{Options, mark::Mark, turn};

const MAX_DOUBLINGS: u32 = 16;

impl Members {
    /// Runs for as long as the store is open.
    pub async fn recheck(&self, options: &Options) {
        let set_aside = || {
            let present = self.seats().filter_map(|seat| seat.member.as_deref());
            present.filter(|member| member.is_set_aside())
        };
        let host = &self.context.host;
        for round in 1u64.. {
            turn::until(|| set_aside().next()).await;
            host.sleep_until(host.now() + options.recheck_after).await;
            // Every return and every failure costs a checkpoint, so a disk that keeps failing
            // waits longer each time.
            let needed = self.quorum().is_err();
            let is_due = |member: &&Member| {
                needed || round % (1 << (member.faults() - 1).min(MAX_DOUBLINGS)) == 0
            };
            if join_all(set_aside().filter(is_due).map(Member::check)).await.contains(&true) {
                self.context.mark(Mark::DiskReturned);
                turn::again().await;
            }
        }
    }
}
