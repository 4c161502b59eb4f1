//! What can be wrong with a store's folder, or with the paths that it names.

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use rustix::io::Errno;
use stripelog_disk::real::OpenError;

use super::SETTINGS_FILE;
use crate::Error;

/// Why a store could not be found, opened or made. An existing store is left as it was.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FolderError {
    /// The folder does not exist, or has no settings file.
    #[error(
        "there is no store at {0}: it has no {SETTINGS_FILE}; check the path and that its file \
         system is mounted"
    )]
    NoStore(PathBuf),
    /// The folder is a store already.
    #[error("{0} is a store already; use it as it is, or choose another folder")]
    Exists(PathBuf),
    /// Another process, or another opening in this one, has a disk.
    #[error("{0}")]
    InUse(String),
    /// The settings file cannot be understood.
    #[error("{path}: {problem}")]
    Settings {
        /// The file.
        path: PathBuf,
        /// What is wrong, and on which line.
        problem: String,
    },
    /// A disk is not fit for a new store.
    #[error("{0}")]
    Unfit(String),
    /// The system refused an operation.
    #[error("{0}")]
    System(String),
}

impl FolderError {
    /// For a failure to `verb` the `path`.
    pub(super) fn io(verb: &str, path: &Path) -> impl Fn(io::Error) -> Self + use<> {
        let attempt = format!("cannot {verb} {path:?}");
        move |cause| Self::System(format!("{attempt}: {cause}; {}", advice(&cause)))
    }

    /// For a failure to get a thread or an IO back end.
    pub(super) fn starting(cause: io::Error) -> Self {
        let text = format!("cannot start the engine: {cause}");
        // The back ends' own errors come with advice.
        Self::System(match cause.raw_os_error() {
            Some(_) => format!("{text}; {}", advice(&cause)),
            None => text,
        })
    }
}

fn advice(cause: &io::Error) -> &'static str {
    match cause.kind() {
        ErrorKind::PermissionDenied => "give this user access to it",
        ErrorKind::ReadOnlyFilesystem => "make its file system writable",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "free some space on its file system",
        ErrorKind::WouldBlock | ErrorKind::OutOfMemory => "raise the limits on threads and memory",
        _ => match Errno::from_io_error(cause) {
            Some(Errno::MFILE | Errno::NFILE) => "raise the limit on open files (ulimit -n)",
            Some(Errno::IO) => "look in the kernel log (dmesg) for more",
            _ => "check the path",
        },
    }
}

impl From<OpenError> for FolderError {
    fn from(error: OpenError) -> Self {
        match error {
            OpenError::Locked { .. } => Self::InUse(error.to_string()),
            _ => Self::System(error.to_string()),
        }
    }
}

impl From<OpenError> for Error {
    fn from(error: OpenError) -> Self {
        Self::Folder(error.into())
    }
}
