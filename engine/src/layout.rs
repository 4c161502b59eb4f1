//! The choices that are fixed when a store is made.

use bytesize::ByteSize;
use stripelog_disk::Tier;
use stripelog_ec::{
    CODEC, Code,
    block::{BLOCK_BYTES, PAYLOAD_BYTES},
};

use crate::{
    Error, Result,
    format::{DiskRecord, RING_START, Root},
    limits::MAX_DISKS,
};

const BLOCK: u64 = BLOCK_BYTES as u64;
const MIN_RING_BLOCKS: u64 = 16;
const MAX_SSD_RING_BYTES: u64 = 1 << 30;
/// Fewer would all go to the reserve for checkpoints.
const MIN_ZONES: u64 = 16;
const MAX_ZONES: u64 = 1 << 24;

/// How a new store divides its disks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// The code of the WAL on the SSDs.
    pub wal_code: Code,
    /// The code of the stripes on the HDDs.
    pub data_code: Code,
    /// The length of the ring on each SSD.
    pub ssd_ring_bytes: u64,
    /// The length of the ring on each HDD, which holds the WAL when too few SSDs are left.
    pub hdd_ring_bytes: u64,
    /// The unit in which an HDD's space is handed out and freed.
    pub zone_bytes: u64,
    /// A segment seals itself when its entries reach this length.
    pub segment_bytes: u64,
}

/// Two parity shards in a tier of four disks or more, else one.
fn default_parity(disks: usize) -> usize {
    if disks >= 4 { 2 } else { 1 }
}

fn invalid<T>(problem: String) -> Result<T> {
    Err(Error::Invalid(problem))
}

impl Layout {
    /// The default layout for disks of these tiers and lengths in bytes.
    pub fn for_disks(disks: &[(Tier, u64)]) -> Self {
        let sizes = |tier| disks.iter().filter(move |disk| disk.0 == tier).map(|disk| disk.1);
        let (ssds, hdds) = (sizes(Tier::Ssd).count(), sizes(Tier::Hdd).count());
        let code = |disks: usize, spares: usize| {
            let parity = default_parity(disks);
            let data = disks.saturating_sub(parity + spares).clamp(1, 8);
            Code::new(data, parity).expect("at most ten shards")
        };
        // From seven disks on, a rebuild can have a disk's worth of room.
        let data_code = code(hdds, usize::from(hdds > 6));
        let smallest = |tier| sizes(tier).min().unwrap_or(0);
        let share = |divisor: u64| 1u64 << (smallest(Tier::Hdd) / divisor).max(1).ilog2();
        let hdd_ring_share = if ssds == 0 { share(8) } else { share(16).min(32 << 20) };
        Self {
            wal_code: if ssds == 0 { data_code } else { code(ssds, 0) },
            data_code,
            ssd_ring_bytes: smallest(Tier::Ssd)
                .saturating_sub(RING_START * BLOCK)
                .min(MAX_SSD_RING_BYTES),
            hdd_ring_bytes: hdd_ring_share.clamp(1 << 20, 128 << 20),
            zone_bytes: share(512).clamp(256 << 10, 256 << 20),
            // Memory holds a summary of each segment, and a cold read fetches its whole index.
            segment_bytes: (sizes(Tier::Hdd).fold(0, u64::saturating_add) >> 17)
                .clamp(64 << 20, 1 << 30),
        }
    }

    /// The bytes of a disk of this tier that hold its ring. A file should have them written once
    /// in advance, so that commits do not wait for the file system to find space.
    pub fn ring_range(&self, tier: Tier) -> std::ops::Range<u64> {
        RING_START * BLOCK..(RING_START + self.ring_blocks(tier)) * BLOCK
    }

    /// Checks that the layout suits the disks, and says how many bytes of entries they would hold.
    pub fn capacity(&self, disks: &[(Tier, u64)]) -> Result<u64> {
        let root = self.first_root(disks)?;
        let zones: Vec<u64> = root.disks.iter().map(|disk| disk.zones.into()).collect();
        // No band takes two zones of one disk, so a disk counts for at most one zone in each.
        let shards = self.data_code.shards() as u64;
        let mut bands = zones.iter().sum::<u64>() / shards;
        loop {
            let possible = zones.iter().map(|&zones| zones.min(bands)).sum::<u64>() / shards;
            if possible == bands {
                let band_bytes = self.data_code.data() * root.zone_rows as usize * PAYLOAD_BYTES;
                return Ok(bands * band_bytes as u64);
            }
            bands = possible;
        }
    }

    fn ring_blocks(&self, tier: Tier) -> u64 {
        (if tier == Tier::Ssd { self.ssd_ring_bytes } else { self.hdd_ring_bytes }) / BLOCK
    }

    /// The root of an empty store, whose disks are numbered in the order given.
    pub(crate) fn first_root(&self, disks: &[(Tier, u64)]) -> Result<Root> {
        if disks.len() > MAX_DISKS {
            return invalid(format!("a store has at most {MAX_DISKS} disks, not {}", disks.len()));
        }
        for (tier, code, what) in
            [(Tier::Ssd, self.wal_code, "WAL"), (Tier::Hdd, self.data_code, "data")]
        {
            let count = disks.iter().filter(|disk| disk.0 == tier).count();
            if count < code.shards() && (tier == Tier::Hdd || count > 0) {
                return invalid(format!(
                    "the {what} code {code} needs {} {}s, but there are {count}; add disks or \
                     choose a narrower code",
                    code.shards(),
                    tier.to_string().to_uppercase(),
                ));
            }
        }
        let zone_rows = self.zone_bytes / BLOCK;
        if !(1..=1 << 20).contains(&zone_rows) {
            return invalid("a zone must be from 4 KiB to 4 GiB long".to_owned());
        }
        let next_disk = disks.len() as u32;
        let disks = (0..)
            .zip(disks)
            .map(|(id, &(tier, bytes))| divide(id, tier, bytes, self.ring_blocks(tier), zone_rows));

        Ok(Root {
            codec: CODEC,
            wal_data: self.wal_code.data() as u32,
            wal_parity: self.wal_code.parity() as u32,
            band_data: self.data_code.data() as u32,
            band_parity: self.data_code.parity() as u32,
            zone_rows: zone_rows as u32,
            segment_bytes: self.segment_bytes,
            disks: disks.collect::<Result<_>>()?,
            next_band: 1,
            next_disk,
            ..Root::default()
        })
    }
}

fn divide(id: u32, tier: Tier, bytes: u64, ring_blocks: u64, zone_rows: u64) -> Result<DiskRecord> {
    let is_hdd = tier == Tier::Hdd;
    let fixed = RING_START + ring_blocks.max(MIN_RING_BLOCKS);
    let least = least_blocks(tier, ring_blocks, zone_rows);
    if bytes / BLOCK < least {
        let (size, least) = (ByteSize(bytes), ByteSize(least * BLOCK));
        return invalid(format!("an {tier} of {size} is too small; it needs {least}"));
    }
    if ring_blocks < MIN_RING_BLOCKS {
        let least = ByteSize(MIN_RING_BLOCKS * BLOCK);
        return invalid(format!("a ring must be at least {least} long"));
    }
    let zones = if is_hdd { (bytes / BLOCK - fixed) / zone_rows } else { 0 };
    if zones > MAX_ZONES {
        return invalid("the HDDs differ too much in size; leave out the smallest".into());
    }
    Ok(DiskRecord { id, is_hdd, ring_blocks, zones: zones as u32, ..DiskRecord::default() })
}

fn least_blocks(tier: Tier, ring_blocks: u64, zone_rows: u64) -> u64 {
    RING_START
        + ring_blocks.max(MIN_RING_BLOCKS)
        + if tier == Tier::Hdd { MIN_ZONES * zone_rows } else { 0 }
}

/// A new ring is no shorter than the others, or commits that were admitted might not fit it.
fn least_ring_blocks(tier: Tier, disks: &[DiskRecord]) -> u64 {
    let peers = disks.iter().filter(|disk| disk.is_hdd || tier == Tier::Ssd);
    peers.map(|disk| disk.ring_blocks).min().unwrap_or(0)
}

/// The length of a disk that can join, and has at least `zones`.
pub(crate) fn least_newcomer_bytes(
    tier: Tier,
    disks: &[DiskRecord],
    zone_rows: u32,
    zones: u32,
) -> u64 {
    let more = u64::from(zones).saturating_sub(MIN_ZONES) * u64::from(zone_rows);
    (least_blocks(tier, least_ring_blocks(tier, disks), zone_rows.into()) + more) * BLOCK
}

/// Divides a disk of `blocks` that joins a store with these `disks`.
pub(crate) fn divide_newcomer(
    id: u32,
    (tier, blocks): (Tier, u64),
    disks: &[DiskRecord],
    zone_rows: u32,
) -> Result<DiskRecord> {
    if disks.len() >= MAX_DISKS {
        return invalid(format!("a store has at most {MAX_DISKS} disks; remove one first"));
    }
    let longest = if tier == Tier::Ssd { MAX_SSD_RING_BYTES / BLOCK } else { 0 };
    let ring_blocks =
        blocks.saturating_sub(RING_START).min(longest).max(least_ring_blocks(tier, disks));
    divide(id, tier, blocks * BLOCK, ring_blocks, zone_rows.into())
}
