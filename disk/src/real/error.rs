//! Why a path cannot be used as a disk.

use std::{
    io,
    path::{Path, PathBuf},
};

use rustix::io::Errno;

/// Why a disk could not be opened, created or probed.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// The disk is gone or dead. A store may go on without it.
    #[error("{path} is missing: {cause}; check the path, and that the disk is connected")]
    Absent {
        /// Where the disk was looked for.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// Someone else has the disk.
    #[error(
        "{path} is in use: it is open in another Stripelog, mounted, or part of a RAID or LVM \
         volume; stop whatever holds it"
    )]
    Locked {
        /// The disk's path.
        path: PathBuf,
    },
    /// The disk may be fine, so it must not be given up for lost.
    #[error("cannot use {path}: {cause}; {advice}")]
    Other {
        /// The disk's path.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
        /// What to do about it.
        advice: &'static str,
    },
}

impl OpenError {
    pub(super) fn opening(path: &Path, cause: io::Error) -> Self {
        match Errno::from_io_error(&cause) {
            Some(Errno::NOENT | Errno::NXIO | Errno::NODEV | Errno::NOMEDIUM | Errno::IO) => {
                Self::Absent { path: path.into(), cause }
            }
            Some(Errno::BUSY | Errno::WOULDBLOCK) => Self::Locked { path: path.into() },
            _ => Self::other(path, cause),
        }
    }

    pub(super) fn other(path: &Path, cause: io::Error) -> Self {
        let advice = match Errno::from_io_error(&cause) {
            Some(Errno::ACCESS | Errno::PERM) => "give this user read and write access to it",
            Some(Errno::MFILE | Errno::NFILE) => "raise the limit on open files (ulimit -n)",
            Some(Errno::ROFS) => "make its file system or device writable",
            Some(Errno::EXIST) => "choose another path, or remove what is there",
            Some(Errno::NOENT) => "create its folder first",
            Some(Errno::NOTDIR | Errno::LOOP | Errno::NAMETOOLONG) => "check the path",
            Some(Errno::NOSPC | Errno::DQUOT) => "free some space on its file system",
            Some(Errno::FBIG) => "choose a smaller size",
            _ => "look in the kernel log (dmesg) for more",
        };
        Self::Other { path: path.into(), cause, advice }
    }

    pub(super) fn unsuitable(path: &Path, cause: &str, advice: &'static str) -> Self {
        let cause = io::Error::new(io::ErrorKind::InvalidInput, cause);
        Self::Other { path: path.into(), cause, advice }
    }

    pub(super) fn not_a_disk(path: &Path) -> Self {
        let cause = "it is neither a regular file nor a block device";
        Self::unsuitable(path, cause, "name a file or a device such as /dev/sdb")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_errors_of_the_disk_itself_make_it_absent() {
        let is_absent = |errno: Errno| {
            matches!(OpenError::opening(Path::new("d"), errno.into()), OpenError::Absent { .. })
        };
        let gone = [Errno::NOENT, Errno::NXIO, Errno::NODEV, Errno::NOMEDIUM, Errno::IO];
        let maybe_fine = [Errno::ACCESS, Errno::MFILE, Errno::NOMEM, Errno::ROFS, Errno::BUSY];
        assert_eq!(gone.map(is_absent), [true; 5]);
        assert_eq!(maybe_fine.map(is_absent), [false; 5]);
    }
}
