//! When a process dies.

use std::rc::Rc;

use crate::{Access, Machine, Region, SimDisk};

pub(crate) enum Trigger {
    /// When its script ends.
    Never,
    /// After so many IO boundaries.
    After(u64),
    /// As a disk completes a write to a region, once it has completed `skip` others there. A discard
    /// counts as a write.
    At { disk: Rc<SimDisk>, region: Region, skip: u32 },
}

impl Trigger {
    /// Called between any two steps, with the IO boundaries that the last one crossed.
    pub fn fires(&mut self, machine: &Machine, boundaries: u64) -> bool {
        match self {
            Self::Never => false,
            Self::After(left) => {
                *left = left.saturating_sub(boundaries);
                *left == 0
            }
            Self::At { disk, region, skip } => match disk.take_completed() {
                Some(
                    Access::Write(blocks)
                    | Access::SynchronousWrite(blocks)
                    | Access::Discard(blocks),
                ) if machine.region(disk.tier(), blocks.start) == *region => {
                    skip.checked_sub(1).map(|left| *skip = left).is_none()
                }
                _ => false,
            },
        }
    }
}
