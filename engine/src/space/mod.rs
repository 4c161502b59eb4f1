//! The band table, reserves and pins: the only code that allocates or frees.
//!
//! A band is freed when nothing refers to it and a durable root says so. Readers need no pins:
//! band numbers are never reused, so a read that loses a race with a trim or a move fails its
//! checksums.

mod file_system;
mod open;
mod pin;
mod purpose;
mod reserve;
mod room;
mod siting;
mod table;
mod waste;
mod zones;

use std::{
    cell::{RefCell, RefMut},
    ops::Range,
    rc::Rc,
};

use stripelog_ec::block::PAYLOAD_BYTES;

use crate::format::{BandRecord, Extent, Malformed, slice_extents};
pub(crate) use pin::{Pin, Repairing, SpareZone};
pub(crate) use purpose::{Class, Purpose};
pub(crate) use room::Need;
pub(crate) use siting::disks_for_open_bands;
pub(crate) use table::Table;
pub(crate) use waste::{Demand, Urge, choose_victims};

/// Rows that one writer may fill, in order.
pub(crate) struct Allocation {
    /// Runs of stripes. Only the last stripe may be partly filled.
    pub extents: Vec<Extent>,
    pub pins: Vec<Pin>,
}

impl Allocation {
    /// That of a range of its bytes.
    pub fn share(&self, range: Range<u64>) -> Self {
        let extents = slice_extents(&self.extents, range);
        let is_needed = |pin: &&Pin| extents.iter().any(|extent| extent.band() == pin.band());
        Self { pins: self.pins.iter().filter(is_needed).cloned().collect(), extents }
    }

    /// The places in its bytes at which a shard of at least `shortest` bytes ends.
    pub fn shard_edges(&self, shortest: u64) -> Vec<u64> {
        let (mut edges, mut start) = (Vec::new(), 0);
        for run in &self.extents {
            let shard_bytes = u64::from(run.stripe_rows) * PAYLOAD_BYTES as u64;
            if shard_bytes >= shortest {
                edges.extend((1..=run.len / shard_bytes).map(|nth| start + nth * shard_bytes));
            }
            start += run.len;
        }
        edges
    }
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
        purpose: Purpose,
        bytes: u64,
        stripe_rows: u32,
    ) -> Result<Allocation, NoSpace> {
        let mut allocation = Allocation { extents: Vec::new(), pins: Vec::new() };
        let mut left = bytes;
        while left > 0 {
            let run = self.table().next_run(purpose, left, stripe_rows)?;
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
