//! Stores on real disks: the folder that names them, and the thread that runs their engine.

mod error;
mod init;
mod locate;
mod open;
mod settings;

use std::path::{Path, PathBuf};

use stripelog_disk::{StoreId, Tier};

use crate::{Options, Result};
pub use error::FolderError;
pub use init::{Init, Plan, PlannedDisk};
pub use locate::DiskPlace;

/// The name of the file that makes a folder a store.
const SETTINGS_FILE: &str = "stripelog.toml";

/// What a store's folder says: its settings, and where to look for its disks. It holds no data.
#[derive(Clone, Debug)]
pub struct Folder {
    /// Without it, the labels decide.
    id: Option<StoreId>,
    /// Absolute, and in the order in which they were numbered, unless they have moved since.
    disks: Vec<(Tier, PathBuf)>,
    options: Options,
}

impl Folder {
    /// Reads `stripelog.toml` in the folder `path`. It blocks, locks nothing and changes nothing.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        settings::read(&absolute(path.as_ref())?)
    }

    /// The store that the file names, if it names one.
    pub fn id(&self) -> Option<StoreId> {
        self.id
    }

    /// The options that the file sets, and the defaults for the rest. To override some, change
    /// these and pass them to [`Store::open_with`](crate::Store::open_with).
    pub fn options(&self) -> Options {
        self.options.clone()
    }
}

fn absolute(path: &Path) -> Result<PathBuf, FolderError> {
    std::path::absolute(path).map_err(FolderError::io("find", path))
}
