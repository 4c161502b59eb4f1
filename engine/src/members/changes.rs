//! Changes which disks the store has.
//!
//! Each call either adds voters or drops them, and the next must wait until a root with that change
//! is published. Then a quorum of the old list always shares a disk with a quorum of the new one.

use std::rc::Rc;

use prost::Message;
use stripelog_disk::{Bay, Disk, DiskId, Label, Member, Tier};

use super::{Members, Roots, Seat, prepare_disk};
use crate::{
    Error, Options, Result,
    format::{DiskRecord, Standing},
    layout::divide_newcomer,
    mark::Mark,
};

/// A change to the disks of a store. A `name` is a path, for real disks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are named in each description")]
pub enum DiskChange {
    /// The disk `name` joins `tier`, **whatever it holds**.
    Add { tier: Tier, name: String },
    /// The disk `name` joins the tier of `old`, **whatever it holds**, and `old` leaves.
    Replace { old: DiskId, name: String },
    /// A disk leaves, once its data is on the others.
    Remove(DiskId),
}

/// A disk that has a number and is not listed yet.
pub(crate) struct Newcomer {
    pub record: DiskRecord,
    disk: Rc<dyn Disk>,
}

impl DiskChange {
    /// The disk that it makes leave.
    pub(crate) fn leaver(&self) -> Option<DiskId> {
        match self {
            Self::Add { .. } => None,
            Self::Replace { old, .. } | Self::Remove(old) => Some(*old),
        }
    }
}

fn refuse<T>(problem: String) -> Result<T> {
    Err(Error::DiskChange(problem))
}

impl Members {
    /// Checks a change, and opens and numbers the disk that it brings, unless that has joined already.
    pub fn consider(&self, change: &DiskChange, bay: &dyn Bay) -> Result<Option<Newcomer>> {
        let seat_of = |old: DiskId| {
            let problem = || format!("the store has no disk {old}; its status lists the disks");
            self.seat(old).ok_or_else(|| Error::DiskChange(problem()))
        };
        let (tier, name) = match change {
            DiskChange::Add { tier, name } => (*tier, name),
            DiskChange::Replace { old, name } => (seat_of(*old)?.record().tier(), name),
            DiskChange::Remove(old) => return self.can_spare(&*seat_of(*old)?).map(|()| None),
        };
        if let Some(member) = self.present().find(|member| member.name() == name) {
            let old = change.leaver().filter(|&old| old != member.label.disk);
            let is_resumed =
                old.and_then(|old| self.seat(old)).is_some_and(|it| it.record().is_leaving);
            if is_resumed {
                return Ok(None);
            }
            // The path of a failed disk may lead to its replacement by now.
            if !member.is_set_aside() {
                return refuse(format!(
                    "{name} is disk {} of the store already",
                    member.label.disk
                ));
            }
        }
        let disk = bay.open(name).or_else(|error| refuse(error.to_string()))?;
        let records: Vec<_> = self.seats().map(|seat| seat.record()).collect();
        let (id, zone_rows) = (self.next_disk.get(), self.geometry.zone_rows);
        let record = divide_newcomer(id, (tier, disk.blocks()), &records, zone_rows)?;
        self.next_disk.set(id.saturating_add(1));
        Ok(Some(Newcomer { record, disk }))
    }

    fn can_spare(&self, seat: &Seat) -> Result<()> {
        let (id, tier) = (seat.id(), seat.record().tier());
        let left = self.count(|other| {
            let record = other.record();
            record.id() != id && record.tier() == tier && !record.is_leaving && other.works()
        });
        let needed = match tier {
            Tier::Hdd => self.geometry.data_code.shards(),
            Tier::Ssd if seat.works() => self.geometry.wal_code.parity() + 1,
            Tier::Ssd => 0,
        };
        if left >= needed || seat.record().is_leaving {
            return Ok(());
        }
        refuse(format!(
            "without disk {id} the store would have {left} working {}s, and it needs {needed}; \
             replace the disk instead",
            tier.to_string().to_uppercase()
        ))
    }

    /// Labels a newcomer. An HDD gets the latest root first, so that it can vote once it is listed.
    pub async fn prepare(
        &self,
        new: &Newcomer,
        roots: &Roots,
        options: &Options,
    ) -> Result<Member> {
        let (disk, tier) = (new.record.id(), new.record.tier());
        let label = Label { store: self.context.store, disk, tier, blocks: new.disk.blocks() };
        let member = options.member(&self.context, new.disk.clone(), label);
        let prepared = prepare_disk(&self.context, &member, &roots.slot().encode_to_vec()).await;
        prepared.map(|()| member).or_else(|fault| refuse(fault.to_string()))
    }

    /// Lists a prepared disk.
    pub fn admit(&self, record: DiskRecord, member: Member) {
        self.context.mark(Mark::DiskAdded);
        self.strangers.borrow_mut().retain(|stranger| stranger.name != member.name());
        let seat = Seat::new(record);
        seat.fill(Rc::new(member), 0);
        self.seats.borrow_mut().push(seat);
    }

    pub fn send_away(&self, disk: DiskId) {
        self.seat(disk).inspect(|seat| seat.edit(|record| record.is_leaving = true));
    }

    /// Gives up for good the HDDs that do not work.
    pub fn abandon_absent(&self) {
        for seat in self.seats().filter(|seat| seat.is_voter() && !seat.works()) {
            seat.edit(|record| record.set_standing(Standing::Abandoned));
        }
    }

    /// A disk whose place in the store should change now. `is_empty` tells those without zones in use.
    pub fn next_to_move(
        &self,
        grace_millis: u64,
        is_empty: impl Fn(DiskId) -> bool,
    ) -> Option<DiskId> {
        let parity = self.geometry.data_code.parity();
        let is_due = |seat: &&Rc<Seat>| {
            let record = seat.record();
            let others = |counts: fn(&Seat) -> bool| {
                self.count(|other| other.id() != seat.id() && other.is_voter() && counts(other))
            };
            match (record.is_leaving, record.standing(), record.out_since) {
                (true, ..) => is_empty(seat.id()) && others(Seat::works) > parity,
                (_, Standing::Retired, _) => seat.is_well(),
                // With fewer voters left, the quorum would gain nothing.
                (_, Standing::Current, Some(since)) if record.is_hdd && !seat.is_well() => {
                    is_empty(seat.id())
                        && others(|_| true) > 2 * parity
                        && self.clock.now() >= since.saturating_add(grace_millis)
                }
                _ => false,
            }
        };
        self.seats.borrow().iter().find(is_due).map(|seat| seat.id())
    }

    /// Drops, reinstates or retires the disk that [`Members::next_to_move`] gave. Says whether it is
    /// still listed.
    pub fn move_on(&self, disk: DiskId) -> bool {
        let seat = self.seat(disk).expect("just chosen");
        if seat.record().is_leaving {
            self.context.mark(Mark::DiskDropped);
            self.seats.borrow_mut().retain(|seat| seat.id() != disk);
            return false;
        }
        let (standing, mark) = match seat.is_current() {
            true => (Standing::Retired, Mark::DiskRetired),
            false => (Standing::Current, Mark::DiskReinstated),
        };
        self.context.mark(mark);
        seat.edit(|record| record.set_standing(standing));
        true
    }
}
