//! The state of a store. Its fields are the JSON of `status`.

use serde::{Deserialize, Serialize};
use stripelog_engine::{DiskPlace, DiskState, Error, Folder, Health, Status};

use super::Asker;
use crate::traffic::TierTraffic;

/// What only an open store can tell is `None` for one that does not open.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub health: String,
    pub problems: Vec<String>,
    pub next_step: Option<String>,
    pub writable: bool,
    pub provisional: bool,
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
    pub model: Option<String>,
    pub serial: Option<String>,
}

impl From<DiskPlace> for DiskRow {
    fn from(place: DiskPlace) -> Self {
        let drive = place.drive.unwrap_or_default();
        Self {
            id: place.id.0,
            path: place.path.map(|path| path.display().to_string()),
            tier: place.tier.to_string(),
            state: place.state.to_string(),
            model: drive.model,
            serial: drive.serial,
        }
    }
}

const RECONNECT: &str = "reconnect the missing disks, or correct their paths in stripelog.toml";
const CHECK_ALL: &str =
    "check the disks (dmesg, smartctl), and that stripelog.toml lists only this store's";

impl Report {
    pub(super) fn of(status: Status, folder: &Folder) -> Self {
        Self {
            health: status.health.to_string(),
            next_step: next_step(&status),
            writable: status.is_writable,
            provisional: status.is_provisional,
            id: Some(status.id.to_string()),
            wal_code: Some(status.wal_code.to_string()),
            data_code: Some(status.data_code.to_string()),
            used_bytes: Some(status.used_bytes),
            free_bytes: Some(status.free_bytes),
            disks: folder.locate(&status).into_iter().map(DiskRow::from).collect(),
            ssd: Some(TierTraffic::new(status.ssd, status.ssd.payload)),
            hdd: Some(TierTraffic::new(status.hdd, status.hdd.payload)),
            problems: status.problems,
        }
    }

    pub fn of_unopened(folder: &Folder, error: &Error) -> Self {
        let disks = folder.locate_by_labels();
        let next_step = match disks.iter().any(|disk| disk.state == DiskState::Missing) {
            true => RECONNECT,
            false => CHECK_ALL,
        };
        Self {
            health: Health::Damaged.to_string(),
            problems: vec![error.to_string()],
            next_step: Some(next_step.to_owned()),
            disks: disks.into_iter().map(DiskRow::from).collect(),
            ..Self::default()
        }
    }
}

fn next_step(status: &Status) -> Option<String> {
    let any = |state| status.disks.iter().any(|disk| disk.state == state);
    let first = match status.health {
        Health::Ok if status.problems.is_empty() => return None,
        Health::Ok => return Some("take the paths that are not used out of stripelog.toml".into()),
        _ if any(DiskState::Missing) => RECONNECT,
        _ if any(DiskState::Failed) => "check the failed disks and their cables (dmesg)",
        _ => {
            "check the disks named above (dmesg, smartctl), and their free space if they are files"
        }
    };
    let what = if status.health == Health::Damaged { "what can still be read" } else { "the logs" };
    Some(format!("{first}; failing that, copy {what} to a new store with `read` and `append`"))
}

/// One line for the commands that are not about health.
pub fn health_warning(status: &Status, asker: Asker) -> Option<String> {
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
        assert_eq!(next_step(), CHECK_ALL);
        std::fs::remove_file(scratch.path().join("disks/hdd0")).unwrap();
        assert_eq!(next_step(), RECONNECT);
    }
}
