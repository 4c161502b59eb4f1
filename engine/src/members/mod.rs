//! Epochs, roots, and which disks count.

mod gather;
mod recheck;
mod roots;
mod slots;
mod streams;

use std::{cell::RefCell, collections::BTreeSet, rc::Rc};

use stripelog_disk::{Context, DiskId, Member, Term, Tier};

use crate::format::{DiskRecord, Geometry, Zone};
pub(crate) use gather::{Stranger, gather};
pub(crate) use roots::{Election, Roots, elect};
pub(crate) use slots::write_slot;

/// A disk that the root lists.
pub(crate) struct Seat {
    pub record: DiskRecord,
    pub member: Option<Rc<Member>>,
}

impl Seat {
    fn usable(&self) -> Option<&Rc<Member>> {
        self.member.as_ref().filter(|member| !member.is_set_aside())
    }

    /// Why the disk cannot be written, if it cannot.
    pub fn trouble(&self) -> Option<String> {
        match &self.member {
            Some(member) => member.fault().map(|fault| fault.to_string()),
            None => Some(format!("disk {} ({}) is missing", self.record.id, self.record.tier())),
        }
    }
}

/// The disks of the store, and those of them that the present epoch writes to.
pub(crate) struct Members {
    pub context: Rc<Context>,
    pub geometry: Geometry,
    /// In order of number.
    seats: Vec<Seat>,
    active: RefCell<Vec<(Rc<Member>, Term)>>,
}

impl Members {
    pub fn new(
        context: Rc<Context>,
        geometry: Geometry,
        records: &[DiskRecord],
        present: &[Rc<Member>],
    ) -> Self {
        let seats = records.iter().map(|&record| {
            let is_it = |member: &&Rc<Member>| {
                (member.label.disk, member.label.tier) == (record.id(), record.tier())
            };
            Seat { record, member: present.iter().find(is_it).cloned() }
        });
        Self { context, geometry, seats: seats.collect(), active: RefCell::default() }
    }

    pub fn seats(&self) -> impl Iterator<Item = &Seat> {
        self.seats.iter()
    }

    pub fn seat(&self, disk: DiskId) -> Option<&Seat> {
        Some(&self.seats[self.seats.binary_search_by_key(&disk, |seat| seat.record.id()).ok()?])
    }

    fn hdds(&self) -> impl Iterator<Item = &Seat> {
        self.seats().filter(|seat| seat.record.is_hdd)
    }

    /// The disk that holds a zone, if present, and the zone's first block there.
    pub fn locate(&self, zone: Zone) -> Option<(&Rc<Member>, u64)> {
        let seat = self.seat(DiskId(zone.disk))?;
        let before = u64::from(zone.index) * u64::from(self.geometry.zone_rows);
        Some((seat.member.as_ref()?, seat.record.ring().end + before))
    }

    /// Writing needs at least m+1 HDDs, so that a root survives m losses, and all but m, so that two
    /// halves of a store can never both go on.
    fn hdds_for_writing(&self) -> usize {
        let parity = self.geometry.data_code.parity();
        (parity + 1).max(self.hdds().count().saturating_sub(parity))
    }

    /// Whether enough HDDs work for writing.
    pub fn quorum(&self) -> Result<(), String> {
        self.count_hdds(self.hdds_for_writing(), |_| true)
    }

    /// Whether `voters` are sure to include an HDD with the latest root.
    pub fn can_trust(&self, voters: &BTreeSet<DiskId>) -> Result<(), String> {
        let needed = self.hdds().count().saturating_sub(self.geometry.data_code.parity());
        self.count_hdds(needed, |hdd| voters.contains(&hdd.label.disk))
    }

    fn count_hdds(&self, needed: usize, counts: impl Fn(&Member) -> bool) -> Result<(), String> {
        let left_out = self.hdds().filter(|seat| !seat.usable().is_some_and(|hdd| counts(hdd)));
        let no_root = |seat: &Seat| format!("disk {} (hdd) has no readable root", seat.record.id);
        let troubles: Vec<String> =
            left_out.map(|seat| seat.trouble().unwrap_or_else(|| no_root(seat))).collect();
        let total = self.hdds().count();
        if total - troubles.len() >= needed {
            return Ok(());
        }
        Err(format!(
            "only {} of the {total} HDDs work, and safe writes need {}; reconnect or repair the \
             others ({})",
            total - troubles.len(),
            self.hdds_for_writing(),
            troubles.join("; "),
        ))
    }

    /// How many more HDDs could fail before writes must stop.
    pub fn spare_hdds(&self) -> usize {
        self.active(Tier::Hdd).len().saturating_sub(self.hdds_for_writing())
    }

    /// Makes every disk that works active.
    pub fn activate(&self) {
        let usable = self.seats().filter_map(Seat::usable);
        self.active.replace(usable.map(|member| (member.clone(), member.term())).collect());
    }

    pub fn active(&self, tier: Tier) -> Vec<Rc<Member>> {
        let active = self.active.borrow();
        let members = active.iter().map(|(member, _)| member);
        members.filter(|member| member.label.tier == tier).cloned().collect()
    }

    /// The term in which a disk became active.
    pub fn term(&self, disk: DiskId) -> Option<Term> {
        let active = self.active.borrow();
        active.iter().find(|(member, _)| member.label.disk == disk).map(|&(_, term)| term)
    }

    /// Whether no disk has failed or returned since [`Members::activate`].
    pub fn is_settled(&self) -> bool {
        let active = self.active.borrow();
        active.iter().all(|(member, term)| !member.is_set_aside() && member.term() == *term)
            && self.seats().filter_map(Seat::usable).count() == active.len()
    }

    /// Checksum failures on all disks since opening.
    pub fn bad_blocks(&self) -> u64 {
        let present = self.seats().filter_map(|seat| seat.member.as_ref());
        present.map(|member| member.counters().bad_blocks).sum()
    }
}
