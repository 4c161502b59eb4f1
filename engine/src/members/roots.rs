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

pub(crate) struct Election {
    pub roots: Roots,
    /// The HDDs that showed all that they know.
    pub voters: BTreeSet<DiskId>,
}

/// The latest slot, and where each HDD takes the next.
pub(crate) struct Roots {
    latest: Slot,
    /// Each HDD's older or invalid slot, which a torn write cannot make worse.
    spare_slots: BTreeMap<DiskId, usize>,
}

async fn read_both(context: &Context, hdd: &Member) -> Result<[Option<Box<Slot>>; 2]> {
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
    Ok(slots)
}

/// Reads the slots of every HDD. `None` if there is no root at all.
pub(crate) async fn elect(context: &Context, present: &[Rc<Member>]) -> Result<Option<Election>> {
    let hdds: Vec<_> = present.iter().filter(|member| member.label.tier == Tier::Hdd).collect();
    let read = join_all(hdds.iter().map(|hdd| read_both(context, hdd))).await;
    let (mut voters, mut spare_slots) = (BTreeSet::new(), BTreeMap::new());
    let mut newest_of_each = Vec::new();
    let mut reserved_epoch = 0;
    for (hdd, slots) in hdds.into_iter().zip(read) {
        let mut slots = slots?;
        let age = |slot: &Option<Box<Slot>>| {
            slot.as_ref().map(|slot| (slot.root.order(), slot.reserved_epoch))
        };
        let spare = usize::from(age(&slots[1]) < age(&slots[0]));
        spare_slots.insert(hdd.label.disk, spare);
        let reservations = slots.iter().flatten().map(|slot| slot.reserved_epoch);
        reserved_epoch = reservations.fold(reserved_epoch, u64::max);
        if let Some(newest) = slots[1 - spare].take() {
            newest_of_each.push(newest.root);
            voters.insert(hdd.label.disk);
        }
    }
    if newest_of_each.windows(2).any(|pair| pair[0].order() != pair[1].order()) {
        context.mark(Mark::RootsDisagree);
    }
    Ok(newest_of_each.into_iter().max_by_key(Root::order).map(|root| Election {
        roots: Roots { latest: Slot { reserved_epoch, root }, spare_slots },
        voters,
    }))
}

impl Roots {
    /// The last root that was read or that publishing was tried for.
    pub fn latest(&self) -> &Root {
        &self.latest.root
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
    pub async fn publish(&mut self, members: &Members, root: Root) -> Result<()> {
        let (epoch, sequence) = (self.latest.reserved_epoch, self.latest.root.sequence + 1);
        let slot = Slot { reserved_epoch: epoch, root: Root { epoch, sequence, ..root } };
        if slot.encoded_len() > MAX_SLOT_BYTES {
            return Err(Error::Unwritable("the metadata is too scattered for a root".into()));
        }
        self.latest = slot;
        // Both slots, so that damage to one cannot silently take a disk back in time.
        self.write_everywhere(members, 2).await
    }

    async fn write_everywhere(&mut self, members: &Members, copies: usize) -> Result<()> {
        let body = self.latest.encode_to_vec();
        let hdds = members.active(Tier::Hdd);
        let writes = self.spare_slots.iter_mut().filter_map(|(disk, spare)| {
            let hdd = hdds.iter().find(|hdd| hdd.label.disk == *disk)?;
            let body = &body;
            Some(async move {
                for _ in 0..copies {
                    write_slot(&members.context, hdd, *spare, body).await?;
                    *spare = 1 - *spare;
                }
                Ok(())
            })
        });
        let outcome: Result<(), stripelog_disk::Fault> =
            join_all(writes).await.into_iter().collect();
        outcome.map_err(|fault| Error::Unwritable(fault.to_string()))
    }
}
