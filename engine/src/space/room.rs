//! Whether what has been admitted can still be flushed, whatever happens next.

use std::cmp::Reverse;

use stripelog_ec::block::PAYLOAD_BYTES;

use crate::format::{Geometry, Kind};

/// Flushes and bypass writes fill different bands, the chain may straddle two, and the cleaner has
/// its share.
const SPARE_BANDS: u64 = 3 + CLEANING_BANDS;
/// One to move data into, and one for the index pages that say so.
pub(super) const CLEANING_BANDS: u64 = 2;

/// What must still be written.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Need {
    pub data_bytes: u64,
    /// An upper bound on a whole checkpoint.
    pub metadata_bytes: u64,
}

/// The bands to keep back: for index pages, and for a new checkpoint beside the old.
pub(super) fn reserved_bands(geometry: &Geometry, metadata_bytes: u64) -> u64 {
    SPARE_BANDS + 3 * metadata_bytes.div_ceil(zone_bytes(geometry))
}

pub(super) fn zone_bytes(geometry: &Geometry) -> u64 {
    u64::from(geometry.zone_rows) * PAYLOAD_BYTES as u64
}

/// The bands that could be opened one after the other, each with the data that it holds, after the
/// `losses` emptiest disks fail. The first `reserved` are for metadata, and hold none.
pub(super) fn future_bands(
    geometry: Geometry,
    mut free_zones: Vec<u32>,
    losses: usize,
    reserved: u64,
) -> impl Iterator<Item = u64> {
    free_zones.sort_unstable_by_key(|&free| Reverse(free));
    free_zones.drain(..losses.min(free_zones.len()));
    (0..).map_while(move |nth| {
        free_zones.sort_by_key(|&free| Reverse(free));
        let disks = free_zones.partition_point(|&free| free > 0);
        let code = |kind: Kind| kind.code(geometry.data_code, disks);
        let (shards, data) = match nth < reserved {
            true => (code(Kind::Chain)?.shards().max(code(Kind::Index)?.shards()), 0),
            false => code(Kind::Flush).map(|code| (code.shards(), code.data()))?,
        };
        free_zones[..shards].iter_mut().for_each(|free| *free -= 1);
        Some(data as u64 * zone_bytes(&geometry))
    })
}

/// The sum of `bands`, counted until it is `enough`.
pub(super) fn sum_up_to(mut bands: impl Iterator<Item = u64>, enough: u64) -> u64 {
    let mut room = 0;
    while room < enough
        && let Some(bytes) = bands.next()
    {
        room += bytes;
    }
    room
}
