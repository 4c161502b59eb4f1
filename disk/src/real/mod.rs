//! Disks, time and randomness on Linux.
//!
//! A [`DiskFile`] is an open, locked file or block device. A [`Runtime`] turns it into a
//! [`Disk`](crate::Disk), and runs the future that uses it. [`Probe`] and [`Content`] tell whether
//! a path is fit to become a disk.
//!
//! ```
//! use stripelog_disk::real::{Backend, DiskFile, Runtime};
//! use stripelog_disk::{BufferPool, Label, LabelError};
//!
//! let folder = tempfile::tempdir()?;
//! let runtime = Runtime::new(Backend::Auto)?;
//! let disk = runtime.attach(DiskFile::create(folder.path().join("disk"), 1 << 20)?);
//! let label = runtime.block_on(Label::read(&*disk, &BufferPool::new(0)))?;
//! assert_eq!(label, Err(LabelError::Absent));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attached;
mod backend;
mod ballast;
mod clock;
mod driver;
mod error;
mod file;
mod job;
mod probe;
mod runtime;
mod signal;
mod threads;
mod uring;

pub use backend::Backend;
pub use error::OpenError;
pub use file::DiskFile;
pub use probe::{Content, DiskIdentity, Drive, Probe};
pub use runtime::Runtime;
