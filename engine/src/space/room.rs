//! Whether what has been admitted can still be flushed, whatever happens next.

use std::cmp::Reverse;

use stripelog_ec::block::PAYLOAD_BYTES;

use super::Kind;
use crate::format::Geometry;

/// Flushes and bypass writes fill different bands, the chain may straddle two, and a cleaner needs
/// one to move data into.
const SPARE_BANDS: u64 = 4;

/// What must still be written.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Need {
    pub data_bytes: u64,
    /// An upper bound on a whole checkpoint.
    pub metadata_bytes: u64,
}

/// The bands to keep back: for index pages, and for a new checkpoint beside the old.
pub(super) fn reserved_bands(geometry: &Geometry, metadata_bytes: u64) -> u64 {
    SPARE_BANDS + 3 * metadata_bytes.div_ceil(zone_bytes(geometry))
}

fn zone_bytes(geometry: &Geometry) -> u64 {
    u64::from(geometry.zone_rows) * PAYLOAD_BYTES as u64
}

/// How much data fits in new bands after the `losses` emptiest disks fail and `reserved` bands are
/// taken. Stops counting at `enough`.
pub(super) fn data_room(
    geometry: &Geometry,
    mut free_zones: Vec<u32>,
    losses: usize,
    reserved: u64,
    enough: u64,
) -> u64 {
    free_zones.sort_unstable_by_key(|&free| Reverse(free));
    free_zones.drain(..losses.min(free_zones.len()));
    let (mut bands, mut room) = (0, 0);
    while room < enough {
        free_zones.sort_by_key(|&free| Reverse(free));
        let disks = free_zones.partition_point(|&free| free > 0);
        let kind = if bands < reserved { Kind::Chain } else { Kind::Flush };
        let Some(code) = kind.code(geometry.data_code, disks) else { break };
        free_zones[..code.shards()].iter_mut().for_each(|free| *free -= 1);
        if kind == Kind::Flush {
            room += code.data() as u64 * zone_bytes(geometry);
        }
        bands += 1;
    }
    room
}
