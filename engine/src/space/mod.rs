//! The band table, reserves and pins: the only code that allocates or frees.
//!
//! A band is freed when nothing refers to it and a durable root says so. Readers need no pins:
//! band numbers are never reused, so a read that loses a race with a trim fails its checksums.

mod pin;
mod room;
mod table;
mod zones;

use std::{
    cell::{RefCell, RefMut},
    rc::Rc,
};

use stripelog_ec::Code;

use crate::format::{BandRecord, Extent, Malformed};
pub(crate) use pin::Pin;
pub(crate) use room::Need;
pub(crate) use table::Table;

/// What a band holds. Each kind fills one band at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumCount)]
pub(crate) enum Kind {
    Flush,
    Bypass,
    Index,
    Chain,
}

impl Kind {
    pub fn is_metadata(self) -> bool {
        matches!(self, Self::Index | Self::Chain)
    }

    /// The widest code for this kind on `disks` disks. Metadata has twice the parity where it can,
    /// so that past m losses the store can still say what is gone.
    fn code(self, data_code: Code, disks: usize) -> Option<Code> {
        let least = data_code.parity();
        let disks = disks.min(stripelog_ec::MAX_SHARDS);
        if disks <= least {
            return None;
        }
        let parity = if self.is_metadata() { (2 * least).min(disks - 1) } else { least };
        Code::new(data_code.data().min(disks - parity), parity).ok()
    }
}

/// Rows that one writer may fill, in order.
pub(crate) struct Allocation {
    /// Runs of stripes. Only the last stripe may be partly filled.
    pub extents: Vec<Extent>,
    pub pins: Vec<Pin>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct NoSpace;

#[derive(Clone)]
pub(crate) struct Space(Rc<RefCell<Table>>);

impl Space {
    pub fn new(table: Table) -> Self {
        Self(Rc::new(RefCell::new(table)))
    }

    /// Do not drop a [`Pin`] while holding this.
    pub fn table(&self) -> RefMut<'_, Table> {
        self.0.borrow_mut()
    }

    /// Rows for `bytes`, in stripes up to `stripe_rows` tall. They are never handed out again, even
    /// if the write fails.
    pub fn allocate(
        &self,
        kind: Kind,
        bytes: u64,
        stripe_rows: u32,
    ) -> Result<Allocation, NoSpace> {
        let mut allocation = Allocation { extents: Vec::new(), pins: Vec::new() };
        let mut left = bytes;
        while left > 0 {
            let run = self.table().next_run(kind, left, stripe_rows)?;
            if allocation.pins.last().map(Pin::band) != Some(run.band()) {
                allocation.pins.push(Pin::new(self, run.band()));
            }
            allocation.extents.push(run);
            left -= run.len;
        }
        Ok(allocation)
    }

    /// Enters a band that a bypass record in the old WAL names.
    pub fn claim(&self, record: BandRecord) -> Result<Pin, Malformed> {
        let band = record.id();
        self.table().merge(record)?;
        Ok(Pin::new(self, band))
    }
}
