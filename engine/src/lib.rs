//! An erasure-coded log storage engine for machines with a few SSDs and many HDDs.

// Each module uses only those above it.
mod error;
mod format;
pub mod limits;
mod mark;
mod options;
mod turn;

mod layout;

mod members;

mod space;

mod band;

mod catalog;

mod read;

mod checkpoint;

mod commit;

mod store;

mod api;

mod folder;

pub mod embed;

#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod fuzzing;

pub use api::{
    Blob, BlobInfo, BlobWriter, Commit, Log, LogInfo, Pending, Reader, Segment, Store, Wait,
};
pub use bytes::Bytes;
pub use commit::check_name;
pub use error::{Error, Result};
pub use folder::{DiskPlace, Folder, FolderError, Init, Plan, PlannedDisk};
pub use format::{Entry, NewEntry, Offset, TimeRange, Timestamp};
pub use layout::Layout;
pub use options::Options;
pub use store::{DiskState, DiskStatus, Health, Status};
pub use stripelog_disk::{Counters, DiskId, StoreId, Tier, Traffic, real::Drive};
pub use stripelog_ec::Code;
