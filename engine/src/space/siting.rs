//! Chooses the disks of a new band.

use stripelog_disk::DiskId;
use stripelog_ec::Code;

use super::zones::Zones;
use crate::{
    format::{Kind, Zone},
    mark::Mark,
    members::Members,
};

/// How many of `disks` may be kept for bands that are written side by side. If all were, a new band
/// could take only the disks of the one before it, and so only those would share in a rebuild.
pub(crate) fn disks_for_open_bands(disks: usize, shards: usize) -> usize {
    // With fewer, a rebuild could gain little, and writes would lose half their speed.
    if disks >= 3 * shards { disks - shards.div_ceil(3) } else { disks }
}

/// The code of band number `band`, and the disk of each of its shards. Where it can, it avoids the
/// disks of the zones that are written `beside` it.
pub(super) fn choose_disks(
    members: &Members,
    zones: &Zones,
    kind: Kind,
    band: u64,
    beside: &[Zone],
) -> Option<(Code, Vec<DiskId>)> {
    let data_code = members.geometry.data_code;
    let among = |disks: Vec<DiskId>| {
        let disks = zones.candidates(&disks, band);
        Some((kind.code(data_code, disks.len())?, disks))
    };
    // What was admitted before a disk began to leave may have counted on its room.
    let (code, mut disks) = among(members.placeable()).or_else(|| among(members.active_hdds()))?;
    if !kind.is_metadata() && code != data_code {
        members.context.mark(Mark::BandNarrowed);
    }
    let least_free = zones.free_on(disks[code.shards() - 1]) / 2;
    disks.retain(|&disk| zones.free_on(disk) >= least_free);
    let avoidable = disks_for_open_bands(disks.len(), code.shards()) - code.shards();
    let beside = &beside[..beside.len().min(avoidable)];
    disks.sort_by_cached_key(|&disk| beside.iter().filter(|zone| zone.disk() == disk).count());
    disks.truncate(code.shards());
    // Parity is not read while all is well, so every disk takes its turn at it.
    disks.sort();
    disks.rotate_left((band % code.shards() as u64) as usize);
    Some((code, disks))
}
