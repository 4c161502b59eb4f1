//! Chooses the root to believe, and publishes new ones.
//!
//! This is single-decree Paxos with disks as acceptors. A writer first reserves an epoch on a
//! quorum, leaving the root as it is. Only then does it publish roots in that epoch. So no two
//! writers share an epoch, and a root that reached one disk before a crash can never outrank those
//! of a writer that went on without that disk.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use futures_util::future::join_all;
use prost::Message;
use stripelog_disk::{Context, DiskId, Member, Tier};

use super::{
    Members,
    slots::{Found, MAX_SLOT_BYTES, read_slot, write_slot},
};
use crate::{
    Error, Result,
    format::{Epoch, Root, Slot},
    mark::Mark,
};

/// Takes an imposed root past any epoch that the disks left behind may have seen.
const IMPOSED_EPOCHS: u64 = 1 << 20;

pub(crate) struct Election {
    pub roots: Roots,
    /// The HDDs that showed all that they know.
    pub voters: BTreeSet<DiskId>,
    pub(super) spare_slots: BTreeMap<DiskId, usize>,
}

pub(crate) struct Roots {
    latest: Slot,
}

/// What the two slots of one HDD hold.
pub(super) struct Slots {
    pub newest: Option<Root>,
    pub spare_slot: usize,
    reserved_epoch: u64,
}

pub(super) async fn read_roots(context: &Context, hdd: &Member) -> Result<Slots> {
    // A process that was killed may have left its last root in the cache. Were we to overwrite
    // the other slot now, one power cut could take both.
    let _ = hdd.flush(hdd.term()).await;
    let mut slots = [None, None];
    for (index, slot) in slots.iter_mut().enumerate() {
        match read_slot(context, hdd, index).await {
            Ok(Found::Valid(found)) => *slot = Some(found),
            Ok(Found::Invalid) => context.mark(Mark::InvalidRootSlot),
            Ok(Found::NewerFormat(found)) => {
                return Err(Error::NewerFormat { disk: hdd.name().to_owned(), found });
            }
            Err(fault) => drop(hdd.set_aside(fault.cause)),
        }
    }
    let age =
        |slot: &Option<Box<Slot>>| slot.as_ref().map(|it| (it.root.order(), it.reserved_epoch));
    let spare_slot = usize::from(age(&slots[1]) < age(&slots[0]));
    let reserved_epoch = slots.iter().flatten().map(|slot| slot.reserved_epoch).max().unwrap_or(0);
    Ok(Slots { newest: slots[1 - spare_slot].take().map(|it| it.root), spare_slot, reserved_epoch })
}

/// Reads the slots of every HDD. `None` if there is no root at all.
pub(crate) async fn elect(context: &Context, present: &[Rc<Member>]) -> Result<Option<Election>> {
    let hdds: Vec<_> = present.iter().filter(|member| member.label.tier == Tier::Hdd).collect();
    let read = join_all(hdds.iter().map(|hdd| read_roots(context, hdd))).await;
    let (mut spare_slots, mut newest_of_each) = (BTreeMap::new(), Vec::new());
    let mut reserved_epoch = 0;
    for (hdd, slots) in hdds.into_iter().zip(read) {
        let slots = slots?;
        spare_slots.insert(hdd.label.disk, slots.spare_slot);
        reserved_epoch = reserved_epoch.max(slots.reserved_epoch);
        newest_of_each.extend(slots.newest.map(|root| (hdd, root)));
    }
    let Some((holder, root)) = newest_of_each.iter().max_by_key(|(_, root)| root.order()) else {
        return Ok(None);
    };
    for (hdd, other) in &newest_of_each {
        if !root.lineage.starts_with(&other.lineage) {
            return Err(Error::CannotOpen(format!(
                "{} and {} were salvaged or changed apart from each other, and now have different \
                 histories; list only the disks of the one that you want",
                holder.name(),
                hdd.name(),
            )));
        }
    }
    if newest_of_each.iter().any(|(_, other)| other.order() != root.order()) {
        context.mark(Mark::RootsDisagree);
    }
    Ok(Some(Election {
        roots: Roots { latest: Slot { reserved_epoch, root: root.clone() } },
        voters: newest_of_each.iter().map(|(hdd, _)| hdd.label.disk).collect(),
        spare_slots,
    }))
}

impl Roots {
    /// The last root that was read or that publishing was tried for.
    pub fn latest(&self) -> &Root {
        &self.latest.root
    }

    pub(super) fn slot(&self) -> &Slot {
        &self.latest
    }

    /// The epoch last reserved.
    pub fn epoch(&self) -> Epoch {
        Epoch(self.latest.reserved_epoch)
    }

    /// Makes the disks that work active, and reserves a new epoch on their HDDs.
    pub async fn reserve(&mut self, members: &Members) -> Result<()> {
        members.activate();
        members.quorum().map_err(Error::Unwritable)?;
        self.latest.reserved_epoch = self.latest.reserved_epoch.saturating_add(1);
        self.write_everywhere(members, 1).await
    }

    /// Returns once `root` is durable on every active HDD.
    pub async fn publish(&mut self, members: &Members, mut root: Root) -> Result<()> {
        members.describe_in(&mut root);
        let (epoch, sequence) = (self.latest.reserved_epoch, self.latest.root.sequence + 1);
        let slot = Slot { reserved_epoch: epoch, root: Root { epoch, sequence, ..root } };
        if slot.encoded_len() > MAX_SLOT_BYTES {
            return Err(Error::Unwritable("the metadata is too scattered for a root".into()));
        }
        self.latest = slot;
        // Both slots, so that damage to one cannot silently take a disk back in time.
        self.write_everywhere(members, 2).await
    }

    /// Publishes `root` on the HDDs that work, however few. It starts a new lineage, which outranks
    /// whatever the others hold.
    pub async fn impose(&mut self, members: &Members, mut root: Root) -> Result<()> {
        members.context.mark(Mark::RootImposed);
        members.activate();
        root.lineage.push(members.context.host.random());
        self.latest.reserved_epoch = self.latest.reserved_epoch.saturating_add(IMPOSED_EPOCHS);
        self.publish(members, root).await
    }

    async fn write_everywhere(&mut self, members: &Members, copies: usize) -> Result<()> {
        let body = &self.latest.encode_to_vec();
        let writes = members.active(Tier::Hdd).into_iter().map(async |hdd| {
            let seat = members.seat(hdd.label.disk).expect("active disks are listed");
            for _ in 0..copies {
                write_slot(&members.context, &hdd, seat.spare_slot.get(), body).await?;
                seat.spare_slot.set(1 - seat.spare_slot.get());
            }
            Ok(())
        });

        let outcome: Result<(), stripelog_disk::Fault> =
            join_all(writes).await.into_iter().collect();
        outcome.map_err(|fault| Error::Unwritable(fault.to_string()))
    }
}
