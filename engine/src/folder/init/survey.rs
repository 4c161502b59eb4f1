//! Looks at each disk of a new store, and locks those that exist. It changes nothing.

use std::path::{Path, PathBuf};

use bytesize::{ByteSize, GIB, MIB};
use stripelog_disk::{
    Tier,
    real::{Content, DiskFile, Probe},
};

use super::{DEFAULT_DRAFT, Init};
use crate::{
    Result,
    folder::{FolderError, fitness, paths, unfit},
};

const DEFAULT_DISKS: u64 = 6;
/// A ring of 64 MiB, after the label.
const DEFAULT_SSD_BYTES: u64 = 65 * MIB;
const DEFAULT_HDD_BYTES: std::ops::RangeInclusive<u64> = 8 * MIB..=64 * GIB;

pub(super) struct Survey {
    pub folder: PathBuf,
    /// SSDs first.
    pub disks: Vec<Candidate>,
    /// Whether the disks' paths may hold what an interrupted attempt left.
    pub has_leftovers: bool,
}

pub(super) struct Candidate {
    pub tier: Tier,
    pub path: PathBuf,
    pub bytes: u64,
    /// Of the disk, or of the folder that it is to be made in.
    pub probe: Probe,
    /// `None` for a file that is to be made.
    pub file: Option<DiskFile>,
    pub content: Content,
    /// On what wiping it destroys.
    pub note: Option<String>,
}

pub(super) fn survey(init: &Init) -> Result<Survey> {
    let folder = paths::resolve(&init.folder)?;
    if init.is_store() {
        return Err(FolderError::Exists(folder).into());
    }
    let above = paths::nearest_existing(&folder);
    if !above.is_dir() {
        return unfit(format!("{} is not a folder; name a folder for the store", above.display()));
    }
    let has_leftovers = init.is_default() && folder.join(DEFAULT_DRAFT).exists();
    let wanted = if init.is_default() { default_disks(init, &folder)? } else { named_disks(init)? };
    let mut survey = Survey { folder, disks: Vec::new(), has_leftovers };
    for (tier, path, size) in wanted {
        let candidate = survey.candidate(init, tier, path, size)?;
        survey.disks.push(candidate);
    }
    Ok(survey)
}

/// A tier, a path, and the length of the file to make if there is nothing there.
type Wanted = (Tier, PathBuf, Option<u64>);

fn named_disks(init: &Init) -> Result<Vec<Wanted>> {
    let ssds = init.ssds.iter().map(|path| (Tier::Ssd, path));
    let disks = ssds.chain(init.hdds.iter().map(|path| (Tier::Hdd, path)));
    disks.map(|(tier, path)| Ok((tier, paths::resolve_parent(path)?, init.size(tier)))).collect()
}

fn default_disks(init: &Init, folder: &Path) -> Result<Vec<Wanted>> {
    let disks = folder.join("disks");
    let ssd_bytes = init.ssd_bytes.unwrap_or(DEFAULT_SSD_BYTES);
    let hdd_bytes = match init.hdd_bytes {
        Some(bytes) => bytes,
        None => default_hdd_bytes(&disks, ssd_bytes.saturating_mul(DEFAULT_DISKS))?,
    };
    let files = [(Tier::Ssd, ssd_bytes), (Tier::Hdd, hdd_bytes)].map(|(tier, bytes)| {
        let disks = &disks;
        (0..DEFAULT_DISKS).map(move |n| (tier, disks.join(format!("{tier}{n}")), Some(bytes)))
    });
    Ok(files.into_iter().flatten().collect())
}

/// Full, the files leave a tenth of the room that the file system has now.
fn default_hdd_bytes(disks: &Path, ssds_bytes: u64) -> Result<u64> {
    let free = paths::free_bytes(disks)?;
    let each = (free / 10 * 9).saturating_sub(ssds_bytes) / DEFAULT_DISKS / MIB * MIB;
    if each < *DEFAULT_HDD_BYTES.start() {
        let least = ssds_bytes.saturating_add(DEFAULT_DISKS * DEFAULT_HDD_BYTES.start()) / 9;
        return unfit(format!(
            "the file system of {} has {} free, and this store needs {}; free some space, or \
             choose smaller SSD files (--ssd-size)",
            disks.display(),
            ByteSize(free),
            ByteSize(least.saturating_mul(10)),
        ));
    }
    Ok(each.min(*DEFAULT_HDD_BYTES.end()))
}

impl Survey {
    fn candidate(
        &self,
        init: &Init,
        tier: Tier,
        path: PathBuf,
        size: Option<u64>,
    ) -> Result<Candidate> {
        let name = path.display();
        let probe = Probe::of(paths::nearest_existing(&path))?;
        let exists = path.symlink_metadata().is_ok() && !self.has_leftovers;
        let twin = self.disks.iter().find(|other| {
            other.path == path
                || exists && other.file.is_some() && other.probe.identity == probe.identity
        });
        if let Some(twin) = twin {
            return unfit(match twin.path == path {
                true => format!("{name} is named twice; name each disk once"),
                false => {
                    let twin = twin.path.display();
                    format!("{twin} and {name} are the same disk; name each disk once")
                }
            });
        }
        fitness::check_name(&self.folder, &path)?;
        if !exists {
            let bytes = self.new_file_bytes(init, tier, &path, size)?;
            return Ok(Candidate {
                tier,
                path,
                bytes,
                probe,
                file: None,
                content: Content::Blank,
                note: None,
            });
        }
        let file = DiskFile::open(&path)?;
        let content = Content::of(&path)?;
        let note = fitness::check_content(&path, content, init.wipe)?;
        Ok(Candidate { tier, path, bytes: file.bytes(), probe, file: Some(file), content, note })
    }

    fn new_file_bytes(
        &self,
        init: &Init,
        tier: Tier,
        path: &Path,
        size: Option<u64>,
    ) -> Result<u64> {
        let has_folder = path.starts_with(&self.folder) || path.parent().is_some_and(Path::is_dir);
        let advice = match size {
            // There it is a mistyped device, and a file would live in memory.
            _ if path.starts_with("/dev") && !init.is_default() => {
                "check the name of the device (lsblk)".to_owned()
            }
            None => format!("check the path, or give a size (--{tier}-size) to make it a file"),
            Some(_) if !has_folder => "mount or make its folder first".to_owned(),
            Some(bytes) => return Ok(bytes),
        };
        unfit(format!("{} does not exist; {advice}", path.display()))
    }
}
