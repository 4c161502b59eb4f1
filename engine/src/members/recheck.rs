//! Watches the disks: avoids those that lag, and takes back those that are well again.

use std::{rc::Rc, time::Duration};

use futures_util::future::join_all;
use stripelog_disk::{Bay, Member, Pace, Tier};

use super::{Members, gather::read_label, is_long_enough, roots::read_roots};
use crate::{Options, format::Standing, mark::Mark, turn};

const MAX_DOUBLINGS: u32 = 10;
/// A disk is slow if it takes this many times as long as its peers.
const SLOW_FACTOR: u32 = 4;

impl Members {
    /// The median of a measure, over the other disks of the tier that have one.
    pub fn among_peers(&self, of: &Member, measure: fn(Pace) -> Duration) -> Option<Duration> {
        let peers = self
            .present()
            .filter(|peer| peer.label.tier == of.label.tier && peer.label != of.label);
        let mut times: Vec<_> = peers.map(|peer| measure(peer.pace())).collect();
        times.retain(|time| !time.is_zero());
        times.sort_unstable();
        times.get(times.len().saturating_sub(1) / 2).copied()
    }

    /// Called in every turn.
    pub fn avoid_laggards(&self) {
        for (member, _) in self.active.borrow().iter() {
            let pace = member.pace();
            let is_behind = |usual: Duration| pace.typical > usual * SLOW_FACTOR;
            if pace.is_lagging
                && !member.is_slow()
                && self.among_peers(member, |pace| pace.typical).is_some_and(is_behind)
            {
                self.context.mark(Mark::DiskSlow);
                member.mark_slow();
            }
        }
    }

    /// Runs for as long as the store is open.
    pub async fn recheck(&self, bay: &dyn Bay, options: &Options) {
        let host = &self.context.host;
        let is_awaited =
            |seat: &super::Seat| !seat.is_well() && seat.record().standing() != Standing::Abandoned;
        for round in 1u64.. {
            turn::until(|| (self.count(is_awaited) > 0).then_some(())).await;
            host.sleep_until(host.now() + options.recheck_after).await;
            // Every return and every failure costs a checkpoint, so a disk that keeps failing
            // waits longer each time.
            let needed = self.quorum().is_err();
            let is_due = |member: &Rc<Member>| {
                (member.is_set_aside() || member.is_slow())
                    && (needed || round % (1 << (member.lapses() - 1).min(MAX_DOUBLINGS)) == 0)
            };
            let checks = self.present().filter(is_due).map(async |member| member.check().await);
            if join_all(checks).await.contains(&true) {
                self.context.mark(Mark::DiskReturned);
            }
            if self.count(|seat| is_awaited(seat) && !seat.works()) > 0 {
                self.search(bay, options).await;
            }
            turn::again().await;
        }
    }

    /// Looks for missing disks, and for failed ones that have been plugged in again.
    async fn search(&self, bay: &dyn Bay, options: &Options) {
        let is_in_use =
            |name: &str| self.present().any(|it| it.name() == name && !it.is_set_aside());
        for name in bay.names().into_iter().filter(|name| !is_in_use(name)) {
            if self.try_to_seat(bay, &name, options).await.is_some() {
                tracing::warn!("{name} has returned");
                self.context.mark(Mark::DiskFound);
                self.strangers.borrow_mut().retain(|stranger| stranger.name != name);
            }
        }
    }

    async fn try_to_seat(&self, bay: &dyn Bay, name: &str, options: &Options) -> Option<()> {
        let (context, disk) = (&self.context, bay.open(name).ok()?);
        let label = read_label(&*context.host, &*disk, &context.pool, options).await.ok()?.ok()?;
        let member = Rc::new(options.member(context, disk, label));
        let seat = self.seat(label.disk).filter(|seat| {
            label.store == context.store
                && seat.takes(&member)
                && !seat.works()
                && is_long_enough(&member, &seat.record(), &self.geometry)
        })?;
        let mut spare_slot = 0;
        if label.tier == Tier::Hdd {
            let found = read_roots(context, &member).await.ok()?;
            if found.newest.is_some_and(|root| !self.lineage.starts_with(&root.lineage)) {
                return None;
            }
            spare_slot = found.spare_slot;
        }
        (member.check().await && !seat.works()).then(|| seat.fill(member, spare_slot))
    }
}
