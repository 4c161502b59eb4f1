//! Stores on real disks: the folder that names them, and the thread that runs their engine.

mod enlist;
mod error;
mod find;
mod fitness;
mod init;
mod lists;
mod locate;
mod open;
mod paths;
mod serve;
mod settings;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use stripelog_disk::{DiskId, StoreId, Tier};

use crate::{Options, Result};
pub use enlist::{Enlisted, NewDisk};
pub use error::FolderError;
pub use find::{FoundDisk, Search};
pub use init::{Init, Plan, PlannedDisk};
pub use locate::DiskPlace;

/// The name of the file that makes a folder a store.
const SETTINGS_FILE: &str = "stripelog.toml";

/// What a store's folder says: its settings, and where to look for its disks. It holds no data.
#[derive(Clone, Debug)]
pub struct Folder {
    /// Absolute.
    path: PathBuf,
    /// Where it was when its list of disks was last written.
    home: Option<PathBuf>,
    /// Without it, the labels decide.
    id: Option<StoreId>,
    /// Absolute.
    disks: Vec<(Tier, PathBuf)>,
    /// The disk that was last seen at a path. Until disks change, the order of the list says so.
    numbers: BTreeMap<PathBuf, DiskId>,
    /// Whether its disks may share a drive or live in memory.
    is_testing: bool,
    options: Options,
}

impl Folder {
    /// Reads `stripelog.toml` in the folder `path`. It blocks, locks nothing and changes nothing.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        settings::read(&absolute(path.as_ref())?)
    }

    /// A copy that has some disks to itself and shares the others would mix two histories on those.
    fn check_is_no_partial_copy(&self) -> Result<()> {
        let original = self.home.as_deref().and_then(|home| Self::read(home).ok());
        let Some(original) = original.filter(|original| original.id == self.id) else {
            return Ok(());
        };
        let disks = |folder: &Self| -> BTreeSet<_> {
            folder.disks.iter().filter_map(|(_, path)| path.canonicalize().ok()).collect()
        };
        let (own, others) = (disks(self), disks(&original));
        match own.intersection(&others).next().filter(|_| own != others) {
            Some(shared) => unfit(format!(
                "{} is a copy of {}, and both list {}; give the copy a copy of each such disk, and \
             correct its paths in {SETTINGS_FILE}",
                self.path.display(),
                original.path.display(),
                shared.display(),
            )),
            None => Ok(()),
        }
    }

    /// Where it is, as an absolute path.
    pub fn path(&self) -> &Path {
        &self.path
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

fn unfit<T>(problem: String) -> Result<T> {
    Err(FolderError::Unfit(problem).into())
}
