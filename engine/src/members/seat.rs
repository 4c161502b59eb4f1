//! A disk that the root lists, whether it is there or not.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use stripelog_disk::{DiskId, Member};

use crate::format::{DiskRecord, Standing};

pub(crate) struct Seat {
    record: Cell<DiskRecord>,
    member: RefCell<Option<Rc<Member>>>,
    /// An HDD's older or invalid root slot, which a torn write cannot make worse.
    pub(super) spare_slot: Cell<usize>,
}

impl Seat {
    pub(super) fn new(record: DiskRecord) -> Rc<Self> {
        Rc::new(Self { record: record.into(), member: None.into(), spare_slot: 0.into() })
    }

    pub fn record(&self) -> DiskRecord {
        self.record.get()
    }

    pub fn id(&self) -> DiskId {
        self.record().id()
    }

    pub fn member(&self) -> Option<Rc<Member>> {
        self.member.borrow().clone()
    }

    pub(super) fn edit(&self, change: impl FnOnce(&mut DiskRecord)) {
        let mut record = self.record();
        change(&mut record);
        self.record.set(record);
    }

    /// Whether a disk with the store's label is the one that belongs here.
    pub(super) fn takes(&self, member: &Member) -> bool {
        let record = self.record();
        (member.label.disk, member.label.tier) == (record.id(), record.tier())
            && record.standing() != Standing::Abandoned
    }

    pub(super) fn fill(&self, member: Rc<Member>, spare_slot: usize) {
        self.member.replace(Some(member));
        self.spare_slot.set(spare_slot);
    }

    pub fn is_current(&self) -> bool {
        self.record().standing == Standing::Current as i32
    }

    pub(super) fn is_voter(&self) -> bool {
        self.record().is_hdd && self.is_current()
    }

    /// Whether it is there and not set aside.
    pub fn works(&self) -> bool {
        self.member.borrow().as_ref().is_some_and(|member| !member.is_set_aside())
    }

    pub fn is_well(&self) -> bool {
        self.member.borrow().as_ref().is_some_and(|it| !it.is_set_aside() && !it.is_slow())
    }

    /// Whether this is its disk, and that is current and well.
    pub(super) fn has_well(&self, member: &Rc<Member>) -> bool {
        self.is_current()
            && self.is_well()
            && self.member.borrow().as_ref().is_some_and(|it| Rc::ptr_eq(it, member))
    }

    /// What is wrong with the disk, if anything.
    pub fn trouble(&self) -> Option<String> {
        let record = self.record();
        let name = format!("disk {} ({})", record.id, record.tier());
        match self.member() {
            Some(member) => member.fault().map(|fault| fault.to_string()).or_else(|| {
                member.is_slow().then(|| format!("{}: it is slow to answer", member.name()))
            }),
            None if record.standing() == Standing::Abandoned => {
                Some(format!("{name} was given up by a salvage"))
            }
            None => Some(format!("{name} is missing")),
        }
    }
}
