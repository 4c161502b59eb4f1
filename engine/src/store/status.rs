//! A report on an open store.

use stripelog_disk::{Counters, DiskId, StoreId, Tier, Traffic};
use stripelog_ec::Code;

use super::Parts;
use crate::{format::BandRecord, members::Seat};

/// How well a store is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Health {
    /// Every disk works, and no bad block has been seen since opening.
    Ok,
    /// Disks or blocks are lost, but nothing is known to be unreadable.
    Degraded,
    /// More is lost than the codes can rebuild, or the store could be opened only for reading.
    Damaged,
}

/// Whether a disk is in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum DiskState {
    /// It takes reads and writes.
    Ok,
    /// It failed or hung, and takes no writes until it passes a check.
    Failed,
    /// It was not found when the store was opened.
    Missing,
}

/// One disk of a store.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DiskStatus {
    /// The number on its label.
    pub id: DiskId,
    /// Its tier.
    pub tier: Tier,
    /// Its path, unless it is missing.
    pub name: Option<String>,
    /// Whether it is in use.
    pub state: DiskState,
    /// What it has done since the store was opened.
    pub counters: Counters,
}

/// The state of a store's disks, space and counters.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// The identifier on every disk's label.
    pub id: StoreId,
    /// How well it is.
    pub health: Health,
    /// What is wrong, each in a sentence.
    pub problems: Vec<String>,
    /// Whether commits are being taken, space permitting.
    pub is_writable: bool,
    /// Whether it opened for reading only. What it shows of the latest commits may then differ
    /// from what it will once its disks are back.
    pub is_provisional: bool,
    /// The code of the WAL, while all SSDs work.
    pub wal_code: Code,
    /// The code of data, while all HDDs work.
    pub data_code: Code,
    /// Its disks, in order of number.
    pub disks: Vec<DiskStatus>,
    /// The HDD space in use, parity included.
    pub used_bytes: u64,
    /// The part of that which holds the checkpoint: all that an empty store uses.
    pub checkpoint_bytes: u64,
    /// The HDD space left, parity and the reserve for checkpoints included.
    pub free_bytes: u64,
    /// The memory of the entries that wait for a flush.
    pub buffer_bytes: u64,
    /// The memory of logs, keys, indexes and the band table.
    pub metadata_bytes: u64,
    /// The SSDs' traffic since the store was made, less any between a checkpoint and a crash.
    pub ssd: Traffic,
    /// The HDDs' traffic, likewise.
    pub hdd: Traffic,
}

fn disk_status(seat: &Seat) -> DiskStatus {
    let member = seat.member.as_ref();
    DiskStatus {
        id: seat.record.id(),
        tier: seat.record.tier(),
        name: member.map(|member| member.name().to_owned()),
        state: match member {
            Some(member) if member.is_set_aside() => DiskState::Failed,
            Some(_) => DiskState::Ok,
            None => DiskState::Missing,
        },
        counters: member.map(|member| member.counters()).unwrap_or_default(),
    }
}

impl Parts {
    pub fn status(&self) -> Status {
        let members = &self.bands.members;
        let (catalog, table) = (self.catalog.borrow(), self.bands.space.table());
        let refusal = self.committer.borrow().refusal().map(str::to_owned);
        let usage = table.usage();
        let is_lost = |band: &&BandRecord| {
            let missing = band.zones.iter().filter(|&&zone| members.locate(zone).is_none());
            band.live_bytes > 0 && missing.count() > band.parity as usize
        };
        let lost_bands = table.records().filter(is_lost).count();

        let mut problems: Vec<String> = members.seats().filter_map(Seat::trouble).collect();
        for member in members.seats().filter_map(|seat| seat.member.as_ref()) {
            let bad = member.counters().bad_blocks;
            problems.extend(
                (bad > 0).then(|| format!("{}: {bad} blocks read were damaged", member.name())),
            );
        }
        problems.extend(
            (lost_bands > 0)
                .then(|| format!("{lost_bands} bands lack more disks than they have parity")),
        );
        problems.extend(refusal.as_ref().map(|cause| format!("writes are refused: {cause}")));
        let health = if lost_bands > 0 || self.condition.read_only.is_some() {
            Health::Damaged
        } else if problems.is_empty() {
            Health::Ok
        } else {
            Health::Degraded
        };
        problems.extend(
            self.strangers.iter().map(|disk| format!("{} is not used: {}", disk.name, disk.reason)),
        );
        Status {
            id: members.context.store,
            health,
            problems,
            is_writable: refusal.is_none(),
            is_provisional: self.condition.read_only.is_some(),
            wal_code: members.geometry.wal_code,
            data_code: members.geometry.data_code,
            disks: members.seats().map(disk_status).collect(),
            used_bytes: usage.used_bytes,
            checkpoint_bytes: usage.chain_bytes,
            free_bytes: usage.free_bytes,
            buffer_bytes: catalog.load().memory_bytes as u64,
            metadata_bytes: (catalog.metadata_bytes() + table.memory_bytes()) as u64,
            ssd: members.context.traffic(Tier::Ssd),
            hdd: members.context.traffic(Tier::Hdd),
        }
    }
}
