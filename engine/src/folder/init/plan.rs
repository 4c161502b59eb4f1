//! Judges the disks of a new store as a whole: its codes, its room and what it survives.

use std::{collections::BTreeMap, path::PathBuf};

use bytesize::ByteSize;
use stripelog_disk::Tier;

use super::{
    Init,
    survey::{Candidate, Survey},
};
use crate::{
    Error, Layout, Result,
    folder::{fitness, paths},
};

/// What [`Init`] makes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The disks, in the order in which they are numbered.
    pub disks: Vec<PlannedDisk>,
    /// The codes, and how the disks are divided.
    pub layout: Layout,
    /// How many SSDs can be lost with no loss of data. Zero if there are none.
    pub ssd_losses: usize,
    /// How many HDDs can be lost as well.
    pub hdd_losses: usize,
    /// How many bytes of entries the HDDs hold, before the reserve for checkpoints and losses.
    pub capacity_bytes: u64,
    /// What the user should know, each in a sentence.
    pub notes: Vec<String>,
}

/// One disk of a [`Plan`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlannedDisk {
    /// Its tier.
    pub tier: Tier,
    /// Where it is.
    pub path: PathBuf,
    /// How `stripelog.toml` names it.
    pub listed_as: String,
    /// Its length.
    pub bytes: u64,
    /// Whether it is a file that did not exist before.
    pub is_new: bool,
}

impl Plan {
    pub(super) fn of(init: &Init, survey: &Survey) -> Result<Self> {
        let sizes: Vec<_> = survey.disks.iter().map(|disk| (disk.tier, disk.bytes)).collect();
        let has_ssds = sizes.iter().any(|(tier, _)| *tier == Tier::Ssd);
        let mut layout = Layout::for_disks(&sizes);
        layout.data_code = init.data_code.unwrap_or(layout.data_code);
        layout.wal_code = match init.wal_code {
            Some(code) if !has_ssds => {
                return Err(Error::Invalid(format!(
                    "the WAL code {code} needs SSDs, but there are none; add some, or leave the \
                     code out to keep the WAL on the HDDs"
                )));
            }
            None if !has_ssds => layout.data_code,
            code => code.unwrap_or(layout.wal_code),
        };
        let capacity_bytes = layout.capacity(&sizes)?;

        let fates = survey.disks.iter().map(|disk| (disk.path.as_path(), &disk.probe));
        let mut notes = fitness::check_fates(fates, init.is_testing())?;
        notes.extend(overfilled_file_systems(&survey.disks)?);
        notes.extend(survey.disks.iter().flat_map(|disk| remarks(init, disk)));
        if !has_ssds {
            notes.push("with no SSDs the WAL is on the HDDs, so commits are slower".to_owned());
        }
        let disks = survey.disks.iter().map(|disk| {
            Ok(PlannedDisk {
                tier: disk.tier,
                path: disk.path.clone(),
                listed_as: paths::listing(&survey.folder, &disk.path, &disk.probe)?,
                bytes: disk.bytes,
                is_new: disk.file.is_none(),
            })
        });
        Ok(Self {
            disks: disks.collect::<Result<_>>()?,
            ssd_losses: if has_ssds { layout.wal_code.parity() } else { 0 },
            hdd_losses: layout.data_code.parity(),
            layout,
            capacity_bytes,
            notes,
        })
    }
}

fn overfilled_file_systems(disks: &[Candidate]) -> Result<Vec<String>> {
    let mut by_drives = BTreeMap::new();
    for disk in disks.iter().filter(|disk| disk.file.is_none()) {
        let (_, bytes) = by_drives.entry(&disk.probe.drives).or_insert((&disk.path, 0u64));
        *bytes = bytes.saturating_add(disk.bytes);
    }
    let mut notes = Vec::new();
    for (path, bytes) in by_drives.into_values() {
        let (bytes, free) = (ByteSize(bytes), ByteSize(paths::free_bytes(path)?));
        if bytes > free {
            notes.push(format!(
                "the files can grow to {bytes}, but the file system of {} has only {free} free",
                path.display()
            ));
        }
    }
    Ok(notes)
}

fn remarks(init: &Init, disk: &Candidate) -> impl Iterator<Item = String> {
    let keeps_size = init.size(disk.tier).is_some_and(|bytes| bytes != disk.bytes);
    let size = keeps_size
        .then(|| format!("{} exists, and keeps its {}", disk.path.display(), ByteSize(disk.bytes)));
    disk.note.clone().into_iter().chain(size)
}
