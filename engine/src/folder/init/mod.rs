//! Makes a store: checks everything, and only then writes.

mod create;
mod plan;
mod survey;

use std::path::{Path, PathBuf};

use stripelog_disk::Tier;
use stripelog_ec::Code;

use super::{FolderError, SETTINGS_FILE};
use crate::{Error, Result};
pub use plan::{Plan, PlannedDisk};

/// The settings are written under a draft's name and then renamed. The default store's draft is
/// made before its disks, and so tells an interrupted attempt from a store that lost its settings.
const DEFAULT_DRAFT: &str = "stripelog.toml.new-default";
const DRAFT: &str = "stripelog.toml.new";

/// Describes a new store. Its methods block.
///
/// With no disks named it is the default store: the files `disks/ssd0` to `ssd5` and `disks/hdd0`
/// to `hdd5` in its folder, with the code 4+2. Its HDD files take space as they fill.
///
/// ```no_run
/// # use stripelog_engine::Init;
/// let plan = Init::new("/var/lib/stripelog")
///     .ssds(["/dev/nvme0n1", "/dev/nvme1n1"])
///     .hdds(["/dev/sda", "/dev/sdb", "/dev/sdc", "/dev/sdd"])
///     .create()?;
/// assert_eq!((plan.ssd_losses, plan.hdd_losses), (1, 2));
/// # Ok::<(), stripelog_engine::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is made until `create` is called"]
pub struct Init {
    folder: PathBuf,
    ssds: Vec<PathBuf>,
    hdds: Vec<PathBuf>,
    wal_code: Option<Code>,
    data_code: Option<Code>,
    ssd_bytes: Option<u64>,
    hdd_bytes: Option<u64>,
    wipe: bool,
    testing: bool,
}

impl Init {
    /// The default store, in `folder`, which is made if need be.
    pub fn new(folder: impl AsRef<Path>) -> Self {
        Self {
            folder: folder.as_ref().to_owned(),
            ssds: Vec::new(),
            hdds: Vec::new(),
            wal_code: None,
            data_code: None,
            ssd_bytes: None,
            hdd_bytes: None,
            wipe: false,
            testing: false,
        }
    }

    /// Adds devices or files for the WAL. Without any, the HDDs hold it.
    pub fn ssds(mut self, paths: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        self.ssds.extend(paths.into_iter().map(Into::into));
        self
    }

    /// Adds devices or files for the data.
    pub fn hdds(mut self, paths: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        self.hdds.extend(paths.into_iter().map(Into::into));
        self
    }

    /// Sets the code on the SSDs. The default depends on how many there are.
    pub fn wal_code(self, code: impl Into<Option<Code>>) -> Self {
        Self { wal_code: code.into(), ..self }
    }

    /// Sets the code on the HDDs. The default depends on how many there are.
    pub fn data_code(self, code: impl Into<Option<Code>>) -> Self {
        Self { data_code: code.into(), ..self }
    }

    /// Sets the length of the SSD files to be made. Without it, named SSDs must exist.
    pub fn ssd_size(self, bytes: impl Into<Option<u64>>) -> Self {
        Self { ssd_bytes: bytes.into(), ..self }
    }

    /// Sets the length of the HDD files to be made. Without it, named HDDs must exist.
    pub fn hdd_size(self, bytes: impl Into<Option<u64>>) -> Self {
        Self { hdd_bytes: bytes.into(), ..self }
    }

    /// Takes disks that hold other data, **and destroys it**.
    pub fn wipe(self, wipe: bool) -> Self {
        Self { wipe, ..self }
    }

    /// Takes disks that share a drive or live in memory, which the default store always does.
    pub fn testing(self, testing: bool) -> Self {
        Self { testing, ..self }
    }

    /// Makes all the checks of [`Init::create`] and says what it would make. Changes nothing.
    pub fn plan(&self) -> Result<Plan> {
        Plan::of(self, &survey::survey(self)?)
    }

    /// Makes the store. If that fails, the files and folders that it made are removed.
    pub fn create(&self) -> Result<Plan> {
        create::create(self)
    }

    /// Makes the store unless the folder is one already, or becomes one meanwhile.
    pub fn create_if_missing(&self) -> Result<Option<Plan>> {
        if self.is_store() {
            return Ok(None);
        }
        match self.create() {
            Err(Error::Folder(FolderError::Exists(_))) => Ok(None),
            created => created.map(Some),
        }
    }

    fn is_store(&self) -> bool {
        self.folder.join(SETTINGS_FILE).symlink_metadata().is_ok()
    }

    fn is_default(&self) -> bool {
        self.ssds.is_empty() && self.hdds.is_empty()
    }

    fn is_testing(&self) -> bool {
        self.testing || self.is_default()
    }

    fn size(&self, tier: Tier) -> Option<u64> {
        if tier == Tier::Ssd { self.ssd_bytes } else { self.hdd_bytes }
    }
}
