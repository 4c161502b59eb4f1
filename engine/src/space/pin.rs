//! Keeps a band from being freed before anything in the catalog refers to it.

use super::Space;
use crate::format::BandId;

pub(crate) struct Pin {
    space: Space,
    band: BandId,
}

impl Pin {
    pub(super) fn new(space: &Space, band: BandId) -> Self {
        space.table().pin(band);
        Self { space: space.clone(), band }
    }

    pub fn band(&self) -> BandId {
        self.band
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.space.table().unpin(self.band);
    }
}
