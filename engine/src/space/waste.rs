//! Chooses the bands that are worth cleaning.

use std::{cell::Cell, time::Duration};

use stripelog_ec::block::PAYLOAD_BYTES;

use super::{Class, Table};
use crate::{
    format::{BandId, Harm, Kind},
    mark::Mark,
    members::Members,
};

/// How badly space is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Urge {
    /// Not at all, so only bands that have not changed for this long will do.
    Idle(Duration),
    /// It will be soon, or the user has asked.
    Short,
    /// A commit waits for it.
    Blocked,
}

impl Urge {
    /// The most of a band's space that may be needed again for what is live in it.
    fn fullest_percent(self) -> u64 {
        match self {
            Self::Idle(_) => 60,
            Self::Short => 75,
            Self::Blocked => 94,
        }
    }
}

#[derive(Default)]
pub(crate) struct Victims {
    /// Sparsest first.
    pub bands: Vec<BandId>,
    /// Whether some were passed over only because they changed lately.
    pub has_unripe: bool,
}

/// The sparsest bands, with up to `room` live bytes together.
pub(crate) fn choose_victims(
    table: &Table,
    members: &Members,
    urge: Urge,
    mut room: u64,
) -> Victims {
    let now = members.context.host.now();
    let disks = table.zones().candidates(&members.placeable(), 0).len();
    let (mut victims, mut candidates) = (Victims::default(), Vec::new());
    for band in table.bands().filter(|band| band.record.live_bytes > 0 && !band.is_pinned()) {
        let (record, kind) = (&band.record, band.record.kind());
        let code = kind.code(members.geometry.data_code, disks);
        let Some(best) = code.filter(|_| kind != Kind::Chain && record.harm() != Harm::Proven)
        else {
            continue;
        };
        let rows = record.live_bytes.div_ceil((best.data() * PAYLOAD_BYTES) as u64);
        let percent = 100 * rows.saturating_mul(best.shards() as u64).min(1 << 50)
            / table.occupied_blocks(record).max(1);
        let is_narrow = record.row_bytes() < (best.data() * PAYLOAD_BYTES) as u64 && percent < 100;
        let is_sparse = percent <= urge.fullest_percent();
        if let Urge::Idle(calm) = urge
            && (is_sparse || is_narrow)
        {
            // Data that expires does so log by log, and the rest of the band is soon to follow.
            let calm = calm.max(Duration::from_millis(Class(record.class).lifetime_millis() / 4));
            if now < band.changed_at.saturating_add(calm) {
                victims.has_unripe = true;
                continue;
            }
        } else if !is_sparse {
            continue;
        }
        candidates.push((percent, record.id(), record.live_bytes, is_narrow));
    }
    candidates.sort_unstable();
    for (_, band, live_bytes, is_narrow) in candidates {
        let Some(left) = room.checked_sub(live_bytes) else { continue };
        if is_narrow {
            members.context.mark(Mark::NarrowBandCleaned);
        }
        victims.bands.push(band);
        room = left;
    }
    victims
}

/// What commits that lack space know of the cleaner, and it of them.
#[derive(Default)]
pub(crate) struct Demand {
    /// Counts the events that may have made a band worth cleaning.
    dirt: Cell<u64>,
    /// The count at which the cleaner last tried all it could, and gained nothing.
    exhausted_at: Cell<Option<u64>>,
    is_blocked: Cell<bool>,
}

impl Demand {
    pub fn note_dirt(&self) {
        self.dirt.set(self.dirt.get() + 1);
    }

    pub fn dirt(&self) -> u64 {
        self.dirt.get()
    }

    /// Asks for space, unless that is known to be in vain. Says whether it asked.
    pub fn ask(&self) -> bool {
        self.is_blocked.set(self.exhausted_at.get() != Some(self.dirt()));
        self.is_blocked()
    }

    pub fn is_blocked(&self) -> bool {
        self.is_blocked.get()
    }

    pub fn answer(&self, exhausted_at: Option<u64>) {
        self.exhausted_at.set(exhausted_at);
        self.is_blocked.set(false);
    }
}
