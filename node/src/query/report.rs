//! The state of a store. Its fields are the JSON of `status`.

use serde::{Deserialize, Serialize};
use stripelog_engine::{DiskPlace, Error, Folder, Health, Status, Wait};

use super::Asker;
use crate::{advice, console::Console, held::Held, traffic::TierTraffic};

/// What only an open store can tell is `None` for one that does not open.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub health: String,
    pub problems: Vec<String>,
    pub next_step: Option<String>,
    pub writable: bool,
    pub provisional: bool,
    pub full: bool,
    pub ssd_losses: Option<usize>,
    pub hdd_losses: Option<usize>,
    pub rebuild: Option<RebuildRow>,
    pub scrub: Option<ScrubRow>,
    pub id: Option<String>,
    pub wal_code: Option<String>,
    pub data_code: Option<String>,
    pub used_bytes: Option<u64>,
    pub free_bytes: Option<u64>,
    pub disks: Vec<DiskRow>,
    pub ssd: Option<TierTraffic>,
    pub hdd: Option<TierTraffic>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct DiskRow {
    pub id: u32,
    pub path: Option<String>,
    pub tier: String,
    pub state: String,
    pub leaving: bool,
    pub used_bytes: Option<u64>,
    pub model: Option<String>,
    pub serial: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RebuildRow {
    pub done_bytes: u64,
    pub left_bytes: u64,
    pub starts_in_seconds: Option<u64>,
    pub obstacle: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ScrubRow {
    pub done_bytes: Option<u64>,
    pub total_bytes: Option<u64>,
    pub finished_seconds_ago: Option<u64>,
    pub repaired_blocks: u64,
}

impl From<DiskPlace> for DiskRow {
    fn from(place: DiskPlace) -> Self {
        let drive = place.drive.unwrap_or_default();
        Self {
            id: place.id.0,
            path: place.path.map(|path| path.display().to_string()),
            tier: place.tier.to_string(),
            state: place.state.to_string(),
            leaving: false,
            used_bytes: None,
            model: drive.model,
            serial: drive.serial,
        }
    }
}

impl Report {
    pub fn of(status: Status, folder: &Folder) -> Self {
        // A change of disks may have edited the file since the store was opened.
        let latest = Folder::read(folder.path());
        let folder = latest.as_ref().unwrap_or(folder);
        let disks = folder.locate(&status).into_iter().zip(&status.disks).map(|(place, disk)| {
            DiskRow { leaving: disk.is_leaving, used_bytes: Some(disk.used_bytes), ..place.into() }
        });
        Self {
            health: status.health.to_string(),
            next_step: advice::next_step(&status, folder.path()),
            full: status.is_full,
            ssd_losses: Some(status.ssd_losses),
            hdd_losses: Some(status.hdd_losses),
            writable: status.is_writable,
            provisional: status.is_provisional,
            id: Some(status.id.to_string()),
            wal_code: Some(status.wal_code.to_string()),
            data_code: Some(status.data_code.to_string()),
            used_bytes: Some(status.used_bytes),
            free_bytes: Some(status.free_bytes),
            disks: disks.collect(),
            scrub: Some(ScrubRow {
                done_bytes: status.scrub.progress.map(|(done, _)| done),
                total_bytes: status.scrub.progress.map(|(_, total)| total),
                finished_seconds_ago: status.scrub.last_finished.map(|ago| ago.as_secs()),
                repaired_blocks: status.scrub.repaired_blocks,
            }),
            rebuild: status.rebuild.map(|rebuild| RebuildRow {
                done_bytes: rebuild.done_bytes,
                left_bytes: rebuild.left_bytes,
                starts_in_seconds: rebuild.starts_in.map(|time| time.as_secs()),
                obstacle: rebuild.obstacle,
            }),
            ssd: Some(TierTraffic::new(status.ssd, status.ssd.payload)),
            hdd: Some(TierTraffic::new(status.hdd, status.hdd.payload)),
            problems: status.problems,
        }
    }

    pub fn of_unopened(folder: &Folder, error: &Error) -> Self {
        let disks = folder.locate_by_labels();
        Self {
            health: Health::Damaged.to_string(),
            problems: vec![error.to_string()],
            next_step: Some(advice::to_open(&disks, folder.path())),
            disks: disks.into_iter().map(DiskRow::from).collect(),
            ..Self::default()
        }
    }
}

/// For a command that writes.
pub fn warn_of_health(held: &Held, console: &dyn Console) -> Result<(), Error> {
    let asker = if held.daemon.is_some() { Asker::Guest } else { Asker::Opener };
    if let Some(warning) = health_warning(&held.store.status().wait()?, asker) {
        console.warn(warning);
    }
    Ok(())
}

/// One line for the commands that are not about health.
pub(super) fn health_warning(status: &Status, asker: Asker) -> Option<String> {
    if status.is_provisional && asker == Asker::Opener {
        // The engine has said so, with the cause.
        return None;
    }
    let provisional =
        if status.is_provisional { ", and its latest records are provisional" } else { "" };
    (status.health != Health::Ok).then(|| {
        format!("the store is {}{provisional}; `stripelog status` says what to do", status.health)
    })
}

#[cfg(test)]
mod tests {
    use stripelog_engine::Init;

    use super::*;

    #[test]
    fn only_a_missing_disk_is_to_be_reconnected() {
        let scratch = tempfile::tempdir().unwrap();
        Init::new(&scratch).ssd_size(2 << 20).hdd_size(12 << 20).create().unwrap();
        let (folder, error) = (Folder::read(&scratch).unwrap(), Error::CannotOpen("why".into()));
        let next_step = || Report::of_unopened(&folder, &error).next_step.unwrap();
        assert!(next_step().starts_with("check the disks"));
        std::fs::remove_file(scratch.path().join("disks/hdd0")).unwrap();
        assert!(next_step().starts_with("reconnect"));
    }
}
