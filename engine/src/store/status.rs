//! A report on an open store.

use stripelog_disk::{Counters, DiskId, StoreId, Tier, Traffic};
use stripelog_ec::Code;

use super::Parts;
use crate::{
    format::{Harm, Standing},
    layout::least_newcomer_bytes,
    members::Seat,
    space::Need,
    upkeep::{RebuildStatus, ScrubStatus},
};

/// How well a store is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Health {
    /// Every disk works, and no damage is known.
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
    /// It works, but so slowly that it is avoided.
    Slow,
    /// It has not been found, or a salvage has given it up.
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
    /// Whether it is being emptied, to be dropped from the store.
    pub is_leaving: bool,
    /// Whether a salvage has given it up, so that reconnecting it would not help.
    pub is_abandoned: bool,
    /// The length of its zones that are in use.
    pub used_bytes: u64,
    /// The shortest disk that can replace it.
    pub least_replacement_bytes: u64,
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
    /// Whether more HDDs are gone than the parity, so that its disks cannot be changed before a salvage.
    pub needs_salvage: bool,
    /// Whether the HDDs have no room for more.
    pub is_full: bool,
    /// How many more SSDs can be lost now with no loss of data.
    pub ssd_losses: usize,
    /// How many more HDDs can be lost as well.
    pub hdd_losses: usize,
    /// The repair of HDDs that are out or leaving, while any of them holds data.
    pub rebuild: Option<RebuildStatus>,
    /// The number that the next disk will get. Every lower one has been used.
    pub next_disk: DiskId,
    /// The shortest SSD that can be added.
    pub least_ssd_bytes: u64,
    /// The shortest HDD that can be added.
    pub least_hdd_bytes: u64,
    /// The state of scrubbing.
    pub scrub: ScrubStatus,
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

impl Parts {
    fn disk_status(&self, seat: &Seat) -> DiskStatus {
        let (member, record) = (seat.member(), seat.record());
        let zone_bytes = self.bands.members.geometry.zone_bytes();
        DiskStatus {
            id: record.id(),
            tier: record.tier(),
            name: member.as_ref().map(|member| member.name().to_owned()),
            state: match &member {
                Some(member) if member.is_set_aside() => DiskState::Failed,
                Some(member) if member.is_slow() => DiskState::Slow,
                Some(_) => DiskState::Ok,
                None => DiskState::Missing,
            },
            is_leaving: record.is_leaving,
            least_replacement_bytes: self
                .least_bytes(record.tier(), self.bands.zones_lacking_without(record.id())),
            is_abandoned: record.standing() == Standing::Abandoned,
            used_bytes: u64::from(self.bands.space.table().zones().taken_on(record.id()))
                * zone_bytes,
            counters: member.map(|member| member.counters()).unwrap_or_default(),
        }
    }

    fn least_bytes(&self, tier: Tier, zones: u32) -> u64 {
        let members = &self.bands.members;
        let records: Vec<_> = members.seats().map(|seat| seat.record()).collect();
        least_newcomer_bytes(tier, &records, members.geometry.zone_rows, zones)
    }

    fn ssd_losses(&self) -> usize {
        let members = &self.bands.members;
        let working =
            members.present().filter(|it| it.label.tier == Tier::Ssd && !it.is_set_aside());
        // With no more than that, they hold nothing: the WAL is on the HDDs.
        let losses = working.count().min(members.geometry.wal_code.parity());
        if self.condition.read_only.is_some() { 0 } else { losses }
    }

    pub fn status(&self) -> Status {
        let (members, catalog) = (&self.bands.members, self.catalog.borrow());
        let disks = members.seats().map(|seat| self.disk_status(&seat)).collect();
        let (rebuild, scrub) = (
            self.writable().ok().and_then(|_| self.upkeep.rebuild.status()),
            self.upkeep.scrub.status(),
        );

        let refusal = self.site.committer.borrow().refusal().map(str::to_owned);
        let mut table = self.bands.space.table();
        let (usage, metadata_bytes) =
            (table.usage(), (catalog.metadata_bytes() + table.memory_bytes()) as u64);
        let is_full =
            refusal.is_none() && !table.reserve().fits(Need { data_bytes: 0, metadata_bytes });

        let (mut lost_bands, mut is_doubtful, mut hdd_losses) =
            (0, false, members.geometry.data_code.parity());
        let all_work = members.seats().all(|seat| seat.works());
        for band in table.live_from(0) {
            let left = if all_work { band.parity as i32 } else { members.parity_left(band) };
            lost_bands += usize::from(left < 0 || band.harm() == Harm::Proven);
            is_doubtful |= band.harm() == Harm::Suspected;
            hdd_losses = hdd_losses.min(left.max(0) as usize);
        }
        let mut problems: Vec<String> = members.seats().filter_map(|seat| seat.trouble()).collect();
        problems.extend(self.upkeep.repair.trouble());
        problems.extend(
            is_doubtful.then(|| "some blocks could not be repaired, and may hold data".to_owned()),
        );
        problems.extend((lost_bands > 0).then(|| {
            format!("more is lost than the parity can rebuild, in {lost_bands} of its bands")
        }));
        problems.extend(refusal.as_ref().map(|cause| format!("writes are refused: {cause}")));
        let health = if lost_bands > 0 || self.condition.read_only.is_some() {
            Health::Damaged
        } else if problems.is_empty() {
            Health::Ok
        } else {
            Health::Degraded
        };
        problems.extend(
            members
                .strangers
                .borrow()
                .iter()
                .map(|disk| format!("{} is not used: {}", disk.name, disk.reason)),
        );
        Status {
            id: members.context.store,
            health,
            problems,
            is_writable: refusal.is_none(),
            is_provisional: self.condition.read_only.is_some(),
            needs_salvage: self.condition.untrusted.is_some(),
            wal_code: members.geometry.wal_code,
            data_code: members.geometry.data_code,
            disks,
            is_full,
            ssd_losses: self.ssd_losses(),
            hdd_losses,
            rebuild,
            scrub,
            least_ssd_bytes: self.least_bytes(Tier::Ssd, 0),
            least_hdd_bytes: self.least_bytes(Tier::Hdd, 0),
            next_disk: members.next_disk(),
            used_bytes: usage.used_bytes,
            checkpoint_bytes: usage.chain_bytes,
            free_bytes: usage.free_bytes,
            buffer_bytes: catalog.load().memory_bytes as u64,
            metadata_bytes,
            ssd: members.context.traffic(Tier::Ssd),
            hdd: members.context.traffic(Tier::Hdd),
        }
    }
}
