//! Epochs, roots, and which disks count.

mod changes;
mod clock;
mod gather;
mod recheck;
mod roots;
mod seat;
mod slots;
mod streams;

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    rc::Rc,
};

use stripelog_disk::{Context, DiskId, Member, Term, Tier};

use crate::format::{BandRecord, DiskRecord, Geometry, Malformed, Root, Zone};
pub use changes::DiskChange;

pub(crate) use clock::{Clock, millis};
pub(crate) use gather::{Stranger, gather};
pub(crate) use roots::{Election, Roots, elect};
pub(crate) use seat::Seat;
pub(crate) use slots::{prepare_disk, starts_first_slot};

/// The disks of the store, and those of them that the present epoch writes to.
pub(crate) struct Members {
    pub context: Rc<Context>,
    pub geometry: Geometry,
    pub clock: Clock,
    lineage: Vec<u64>,
    /// In order of number.
    seats: RefCell<Vec<Rc<Seat>>>,
    next_disk: Cell<u32>,
    active: RefCell<Vec<(Rc<Member>, Term)>>,
    /// The disks that were offered and are not used.
    pub strangers: RefCell<Vec<Stranger>>,
}

/// Whether a disk is as long as its record takes for granted.
fn is_long_enough(member: &Member, record: &DiskRecord, geometry: &Geometry) -> bool {
    record.ring().end + u64::from(record.zones) * u64::from(geometry.zone_rows)
        <= member.label.blocks
}

impl Members {
    pub fn new(
        context: Rc<Context>,
        election: &Election,
        present: &[Rc<Member>],
        mut strangers: Vec<Stranger>,
    ) -> Result<Self, Malformed> {
        let root = election.roots.latest();
        let geometry = root.geometry()?;
        let seats: Vec<_> = root.disks.iter().copied().map(Seat::new).collect();
        for member in present {
            let Some(seat) = seats.iter().find(|seat| seat.takes(member)) else {
                let reason = "it is no longer part of the store".to_owned();
                strangers.push(Stranger { name: member.name().to_owned(), reason });
                continue;
            };
            if !is_long_enough(member, &seat.record(), &geometry) {
                return Err(Malformed("disk length"));
            }
            let spare_slot = election.spare_slots.get(&member.label.disk);
            seat.fill(member.clone(), spare_slot.copied().unwrap_or(0));
        }
        Ok(Self {
            clock: Clock::new(context.host.clone(), root.clock),
            context,
            geometry,
            lineage: root.lineage.clone(),
            seats: seats.into(),
            next_disk: root.next_disk.into(),
            active: RefCell::default(),
            strangers: strangers.into(),
        })
    }

    pub fn seats(&self) -> impl Iterator<Item = Rc<Seat>> + use<> {
        self.seats.borrow().clone().into_iter()
    }

    pub fn seat(&self, disk: DiskId) -> Option<Rc<Seat>> {
        let seats = self.seats.borrow();
        Some(seats[seats.binary_search_by_key(&disk, |seat| seat.id()).ok()?].clone())
    }

    pub fn next_disk(&self) -> DiskId {
        DiskId(self.next_disk.get())
    }

    pub fn present(&self) -> impl Iterator<Item = Rc<Member>> + use<> {
        self.seats().filter_map(|seat| seat.member())
    }

    fn count(&self, counts: impl Fn(&Seat) -> bool) -> usize {
        self.seats.borrow().iter().filter(|seat| counts(seat)).count()
    }

    fn first_block(&self, seat: &Seat, zone: Zone) -> u64 {
        seat.record().ring().end + u64::from(zone.index) * u64::from(self.geometry.zone_rows)
    }

    /// The disk that holds a zone, if present, and the zone's first block there.
    pub fn locate(&self, zone: Zone) -> Option<(Rc<Member>, u64)> {
        let seat = self.seat(zone.disk())?;
        Some((seat.member()?, self.first_block(&seat, zone)))
    }

    /// As [`Members::locate`], if the disk is active, with the term in which it became so.
    pub fn locate_active(&self, zone: Zone) -> Option<(Rc<Member>, Term, u64)> {
        let (active, seat) = (self.active.borrow(), self.seat(zone.disk())?);
        let (member, term) = active.iter().find(|(member, _)| member.label.disk == zone.disk())?;
        Some((member.clone(), *term, self.first_block(&seat, zone)))
    }

    pub fn works(&self, disk: DiskId) -> bool {
        self.seat(disk).is_some_and(|seat| seat.works())
    }

    /// How many more of a band's disks could be lost. Negative if too many do not work.
    pub fn parity_left(&self, band: &BandRecord) -> i32 {
        band.parity as i32
            - band.zones.iter().filter(|zone| !self.works(zone.disk())).count() as i32
    }

    /// Writing needs at least m+1 HDDs, so that a root survives m losses, and all but m, so that two
    /// halves of a store can never both go on.
    fn hdds_for_writing(&self) -> usize {
        let parity = self.geometry.data_code.parity();
        (parity + 1).max(self.count(Seat::is_voter).saturating_sub(parity))
    }

    /// Whether enough HDDs work for writing.
    pub fn quorum(&self) -> Result<(), String> {
        self.count_hdds(self.hdds_for_writing(), |_| true)
    }

    /// Whether `voters` are sure to include an HDD with the latest root.
    pub fn can_trust(&self, voters: &BTreeSet<DiskId>) -> Result<(), String> {
        let needed = self.count(Seat::is_voter).saturating_sub(self.geometry.data_code.parity());
        self.count_hdds(needed, |disk| voters.contains(&disk))
    }

    fn count_hdds(&self, needed: usize, counts: impl Fn(DiskId) -> bool) -> Result<(), String> {
        let left_out =
            self.seats().filter(|seat| seat.is_voter() && !(seat.works() && counts(seat.id())));
        let no_root = |seat: &Seat| format!("disk {} (hdd) has no readable root", seat.id());
        let troubles: Vec<String> =
            left_out.map(|seat| seat.trouble().unwrap_or_else(|| no_root(&seat))).collect();
        let total = self.count(Seat::is_voter);
        if total - troubles.len() >= needed {
            return Ok(());
        }
        if troubles.is_empty() {
            return Err(format!(
                "safe writes need {needed} HDDs, and the store has {total}; add or replace one"
            ));
        }
        Err(format!(
            "only {} of the {total} HDDs work, and safe writes need {}; reconnect or repair the \
             others ({})",
            total - troubles.len(),
            self.hdds_for_writing(),
            troubles.join("; "),
        ))
    }

    /// How many more of the active HDDs could fail before writes must stop.
    pub fn spare_hdds(&self) -> usize {
        self.active(Tier::Hdd).len().saturating_sub(self.hdds_for_writing())
    }

    /// Tells the disks that should be written now. Slow HDDs are among them only if the quorum needs
    /// them.
    fn wanted(&self) -> impl Fn(&Seat) -> bool + use<> {
        let has_slow = self.count(|seat| seat.works() && !seat.is_well()) > 0;
        let needs_slow = has_slow
            && self.count(|seat| seat.is_voter() && seat.is_well()) < self.hdds_for_writing();
        move |seat| {
            seat.is_current() && (seat.is_well() || needs_slow && seat.is_voter() && seat.works())
        }
    }

    /// Makes the disks that should be written active.
    pub fn activate(&self) {
        let (is_wanted, now) = (self.wanted(), self.clock.now());
        let mut active = Vec::new();
        for seat in self.seats() {
            let member = seat.member().filter(|_| is_wanted(&seat));
            seat.edit(|it| it.out_since = member.is_none().then(|| it.out_since.unwrap_or(now)));
            active.extend(member.map(|member| (member.clone(), member.term())));
        }
        self.active.replace(active);
    }

    pub fn active(&self, tier: Tier) -> Vec<Rc<Member>> {
        let active = self.active.borrow();
        let members = active.iter().map(|(member, _)| member);
        members.filter(|member| member.label.tier == tier).cloned().collect()
    }

    pub fn active_hdds(&self) -> Vec<DiskId> {
        self.active(Tier::Hdd).iter().map(|hdd| hdd.label.disk).collect()
    }

    /// The active HDDs that are not leaving.
    pub fn staying(&self) -> Vec<DiskId> {
        let disks = self.active_hdds().into_iter();
        disks.filter(|&disk| self.seat(disk).is_some_and(|it| !it.record().is_leaving)).collect()
    }

    /// The HDDs on which new bands may lie: those that stay, unless they are too few for any.
    pub fn placeable(&self) -> Vec<DiskId> {
        let staying = Some(self.staying()).filter(|it| it.len() > self.geometry.data_code.parity());
        staying.unwrap_or_else(|| self.active_hdds())
    }

    /// Whether no disk has failed or returned since [`Members::activate`].
    pub fn is_settled(&self) -> bool {
        let (seats, active) = (self.seats.borrow(), self.active.borrow());
        let is_unchanged = |(seat, (member, term)): (&Rc<Seat>, &(Rc<Member>, Term))| {
            seat.has_well(member) && member.term() == *term
        };
        // This is asked in every turn, and nearly always all the disks are well.
        if seats.len() == active.len() && seats.iter().zip(&*active).all(is_unchanged) {
            return true;
        }
        let is_wanted = self.wanted();
        let mut wanted = seats.iter().filter(|seat| is_wanted(seat)).filter_map(|it| it.member());
        let is_next = |(member, term): &(Rc<Member>, Term)| {
            wanted.next().is_some_and(|next| Rc::ptr_eq(&next, member) && next.term() == *term)
        };
        active.iter().all(is_next) && wanted.next().is_none()
    }

    /// Checksum failures on all disks since opening.
    pub fn bad_blocks(&self) -> u64 {
        self.present().map(|member| member.counters().bad_blocks).sum()
    }

    /// Fills in what a root says about the disks and the time.
    fn describe_in(&self, root: &mut Root) {
        root.disks = self.seats().map(|seat| seat.record()).collect();
        root.next_disk = self.next_disk.get();
        root.clock = Some(self.clock.record());
    }
}
