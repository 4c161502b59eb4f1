//! The root, from which everything else is found, and the slot that holds it on each HDD.

use prost::Message;
use stripelog_disk::{DiskId, Tier, Traffic};
use stripelog_ec::{Code, block::Tag};

use super::{BandRecord, Extent, Geometry, MAX_COUNT, Malformed, RING_START};

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub(crate) enum Standing {
    /// If it is an HDD, it takes roots and counts for the quorum.
    Current = 0,
    /// It is out and nothing depends on it. It is taken back if it returns.
    Retired = 1,
    /// A salvage gave it up. It is never used again.
    Abandoned = 2,
}

#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub(crate) struct DiskRecord {
    #[prost(uint32, tag = "1")]
    pub id: u32,
    #[prost(bool, tag = "2")]
    pub is_hdd: bool,
    #[prost(uint64, tag = "3")]
    pub ring_blocks: u64,
    #[prost(uint32, tag = "4")]
    pub zones: u32,
    #[prost(enumeration = "Standing", tag = "5")]
    pub standing: i32,
    /// Whether it is to be emptied and then dropped.
    #[prost(bool, tag = "6")]
    pub is_leaving: bool,
    /// Since when no epoch has written to it, by the store's clock.
    #[prost(uint64, optional, tag = "7")]
    pub out_since: Option<u64>,
}

impl DiskRecord {
    pub fn id(&self) -> DiskId {
        DiskId(self.id)
    }

    pub fn tier(&self) -> Tier {
        if self.is_hdd { Tier::Hdd } else { Tier::Ssd }
    }

    pub fn ring(&self) -> std::ops::Range<u64> {
        RING_START..RING_START + self.ring_blocks
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub(crate) struct RingRecord {
    #[prost(uint32, tag = "1")]
    pub disk: u32,
    #[prost(uint64, tag = "2")]
    pub start: u64,
}

/// The stream to replay after the checkpoint.
#[derive(Clone, PartialEq, Eq, Message)]
pub(crate) struct WalRecord {
    #[prost(uint64, tag = "1")]
    pub epoch: u64,
    #[prost(uint32, tag = "2")]
    pub data: u32,
    #[prost(uint32, tag = "3")]
    pub parity: u32,
    #[prost(uint64, tag = "4")]
    pub span_blocks: u64,
    #[prost(message, repeated, tag = "5")]
    pub rings: Vec<RingRecord>,
    #[prost(uint64, tag = "6")]
    pub first_frame: u64,
    /// Set by a recovery: frames from this one on are dropped for good.
    #[prost(uint64, optional, tag = "7")]
    pub sealed_at: Option<u64>,
}

impl WalRecord {
    pub fn code(&self) -> Result<Code, Malformed> {
        code(self.data, self.parity)
    }
}

/// Where one [`super::Delta`] lies.
#[derive(Clone, PartialEq, Eq, Message)]
pub(crate) struct Link {
    #[prost(message, repeated, tag = "1")]
    pub extents: Vec<Extent>,
    /// Whether it is part of the whole state with which the chain starts.
    #[prost(bool, tag = "2")]
    pub is_base: bool,
}

impl Link {
    pub fn bytes(&self) -> u64 {
        self.extents.iter().fold(0, |sum, extent| sum.saturating_add(extent.len))
    }
}

/// The store's clock, and the machine's clocks at the same moment.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub(crate) struct ClockRecord {
    #[prost(uint64, tag = "1")]
    pub millis: u64,
    #[prost(uint64, optional, tag = "2")]
    pub boot: Option<u64>,
    #[prost(uint64, tag = "3")]
    pub uptime_millis: u64,
    #[prost(sint64, tag = "4")]
    pub wall_micros: i64,
}

/// Times are by the store's clock.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub(crate) struct ScrubRecord {
    /// The bands that the scrub under way has yet to check.
    #[prost(uint64, tag = "1")]
    pub next_band: u64,
    #[prost(uint64, tag = "2")]
    pub end_band: u64,
    #[prost(bool, tag = "3")]
    pub is_demanded: bool,
    #[prost(uint64, tag = "4")]
    pub began: u64,
    #[prost(uint64, optional, tag = "5")]
    pub finished: Option<u64>,
    /// By scrubs, reads and rebuilds, since the store was made.
    #[prost(uint64, tag = "6")]
    pub repaired_blocks: u64,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub(crate) struct Root {
    #[prost(uint64, tag = "1")]
    pub epoch: u64,
    #[prost(uint64, tag = "2")]
    pub sequence: u64,
    #[prost(uint32, tag = "3")]
    pub codec: u32,
    #[prost(uint32, tag = "4")]
    pub wal_data: u32,
    #[prost(uint32, tag = "5")]
    pub wal_parity: u32,
    #[prost(uint32, tag = "6")]
    pub band_data: u32,
    #[prost(uint32, tag = "7")]
    pub band_parity: u32,
    #[prost(uint32, tag = "8")]
    pub zone_rows: u32,
    #[prost(uint64, tag = "9")]
    pub segment_bytes: u64,
    #[prost(message, repeated, tag = "10")]
    pub disks: Vec<DiskRecord>,
    /// Absent after a clean close.
    #[prost(message, optional, tag = "11")]
    pub wal: Option<WalRecord>,
    #[prost(message, repeated, tag = "12")]
    pub chain: Vec<Link>,
    #[prost(message, repeated, tag = "13")]
    pub chain_bands: Vec<BandRecord>,
    #[prost(uint64, tag = "14")]
    pub next_band: u64,
    /// The bands that are being filled.
    #[prost(uint64, repeated, tag = "15")]
    pub open_bands: Vec<u64>,
    #[prost(message, required, tag = "16")]
    pub ssd_traffic: Traffic,
    #[prost(message, required, tag = "17")]
    pub hdd_traffic: Traffic,
    #[prost(uint32, tag = "18")]
    pub next_disk: u32,
    /// A random number for each time that a root was imposed without a quorum.
    #[prost(fixed64, repeated, tag = "19")]
    pub lineage: Vec<u64>,
    #[prost(message, optional, tag = "20")]
    pub clock: Option<ClockRecord>,
    #[prost(message, required, tag = "21")]
    pub scrub: ScrubRecord,
    /// Set by a salvage: the next recovery moves each log past the offsets that may have been issued.
    #[prost(bool, tag = "22")]
    pub must_skip: bool,
}

fn code(data: u32, parity: u32) -> Result<Code, Malformed> {
    Code::new(data as usize, parity as usize).map_err(|_| Malformed("code"))
}

impl Root {
    /// Later roots compare higher.
    pub fn order(&self) -> (usize, u64, u64) {
        (self.lineage.len(), self.epoch, self.sequence)
    }

    /// Checks what the rest of the engine takes for granted.
    pub fn geometry(&self) -> Result<Geometry, Malformed> {
        const MAX_BLOCKS: u64 = 1 << 40;
        let disks_sound = self.disks.is_sorted_by(|left, right| left.id < right.id)
            && self.disks.iter().all(|disk| {
                disk.id < self.next_disk
                    && (1..MAX_BLOCKS).contains(&disk.ring_blocks)
                    && u64::from(disk.zones) * u64::from(self.zone_rows) < MAX_BLOCKS
            });
        let wal_sound = self.wal.as_ref().is_none_or(|wal| {
            wal.code().is_ok_and(|code| code.shards() <= wal.rings.len())
                && wal.first_frame < MAX_COUNT
                && wal.rings.iter().all(|ring| {
                    let disk = self.disks.iter().find(|disk| disk.id == ring.disk);
                    ring.start < MAX_COUNT
                        && disk.is_some_and(|disk| wal.span_blocks <= disk.ring_blocks)
                })
        });
        let millis = self.clock.map_or(0, |clock| clock.millis);
        let counts_sound =
            [self.epoch, self.sequence, self.next_band, millis, self.scrub.repaired_blocks]
                .iter()
                .all(|&n| n < MAX_COUNT);
        if !(disks_sound && wal_sound && counts_sound && self.zone_rows > 0) {
            return Err(Malformed("root"));
        }
        Ok(Geometry {
            wal_code: code(self.wal_data, self.wal_parity)?,
            data_code: code(self.band_data, self.band_parity)?,
            zone_rows: self.zone_rows,
            segment_bytes: self.segment_bytes,
        })
    }
}

#[derive(Clone, PartialEq, Eq, Message)]
pub(crate) struct Slot {
    /// The highest epoch that any writer may be using.
    #[prost(uint64, tag = "1")]
    pub reserved_epoch: u64,
    #[prost(message, required, tag = "2")]
    pub root: Root,
}

/// The tag of each block of a slot. It keeps blocks of different writes from being read as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SlotTag {
    pub version: u32,
    pub bytes: u32,
    pub checksum: u32,
}

impl SlotTag {
    pub fn of(body: &[u8]) -> Self {
        let version = stripelog_disk::FORMAT_VERSION;
        Self { version, bytes: body.len() as u32, checksum: crc32fast::hash(body) }
    }

    pub fn encode(self) -> Tag {
        let fields = [self.version, self.bytes, self.checksum].map(u32::to_le_bytes);
        std::array::from_fn(|at| fields[at / 4][at % 4])
    }

    pub fn decode(tag: Tag) -> Self {
        let field = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| tag[at + byte]));
        Self { version: field(0), bytes: field(4), checksum: field(8) }
    }
}
