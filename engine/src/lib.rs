//! An erasure-coded log storage engine for machines with a few SSDs and many HDDs.
//!
//! A [`Store`] holds [`Log`]s, small ordered keys, and immutable [`Blob`]s. One [`Commit`] can change
//! all three, whole or not at all. A commit that has been acknowledged survives a power cut
//! together with the loss of m disks in each tier, m being that tier's parity.
//!
//! ```
//! use stripelog_engine::{Store, Wait};
//!
//! async fn example(folder: &std::path::Path) -> stripelog_engine::Result<()> {
//!     let store = Store::open_or_create(folder).await?;
//!     let log = store.log("nginx").await?;
//!     let offset = log.append("GET /index.html 200").await?; // durable here
//!
//!     store.commit().append(&log, "GET /favicon.ico 404").put_key("indexed/nginx", "2").await?;
//!
//!     let mut reader = log.read(offset..);
//!     while let Some(entry) = reader.next().await? {
//!         println!("{}: {:?}", entry.offset, entry.data);
//!     }
//!     store.close().await
//! }
//!
//! example(&tempfile::tempdir()?.path().join("store")).wait()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Threads and executors
//!
//! The engine runs on a thread of its own. Handles are `Send + Sync + Clone`, and their futures work
//! under any executor, or with [`Wait::wait`] on a plain thread.
//!
//! # Order
//!
//! A call that returns [`Pending`] takes its place in the order when it is made, not when it is
//! awaited. Keep many in flight: they share WAL writes. Commits that touch the same log, name or key
//! take effect in that order. Reads see only what is durable.
//!
//! # Waiting for room
//!
//! When memory or the disks are behind, commits wait, holding the bytes that you gave them. Either
//! bound how many you keep in flight, or await [`Store::ready`] before each.
//!
//! # Errors
//!
//! A commit that fails was **not written**, with one exception: after [`Error::OutcomeUnknown`] it
//! may or may not be durable, and may yet appear when the store is opened again. [`Log::append_at`]
//! and [`Commit::expect_key`] make a retry safe. A failed append also fails those behind it, so that
//! the log has no gap; see [`Log::append`].
//!
//! # Dropping
//!
//! - Dropping a [`Pending`] does not withdraw the commit, but you will not learn if it fails. Once
//!   such commits take an eighth of the memory budget, submitting blocks the thread until they drain.
//! - Dropping any other future only stops waiting. [`BlobWriter::write`] is the exception.
//! - Dropping the last handle closes the store, and blocks until it has. [`Store::close`] does so
//!   without blocking, and reports how it went.
//!
//! # Testing
//!
//! The `stripelog-sim` crate runs this engine, and your code on it, on simulated disks that lose
//! power and fail.
//!
//! # Not goals
//!
//! It is one machine's store, opened by one process at a time. It does not look inside entries:
//! splitting them into records, compressing and searching are the caller's. Keys live in memory, and
//! are for positions and commit points, not bulk data.

// Each module uses only those above it.
mod error;
mod format;
mod latency;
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

mod upkeep;

mod store;

mod api;

mod folder;

pub mod embed;

#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod fuzzing;

pub use api::{
    Blob, BlobInfo, BlobWriter, Commit, Log, LogInfo, Losses, Pending, Reader, Segment, Store,
    Wait, Watch,
};
pub use bytes::Bytes;
pub use commit::check_name;
pub use error::{Error, Result};
pub use folder::{
    DiskPlace, Enlisted, Folder, FolderError, FoundDisk, Init, NewDisk, Plan, PlannedDisk, Search,
};
pub use format::{Entry, NewEntry, Offset, Retention, TimeRange, Timestamp};
pub use latency::Latencies;
pub use layout::Layout;
pub use members::DiskChange;
pub use options::Options;
pub use store::{Amendment, DiskState, DiskStatus, Health, Status};
pub use stripelog_disk::{Counters, DiskId, StoreId, Tier, Traffic, real::Drive};
pub use stripelog_ec::Code;
pub use upkeep::{Loss, RebuildStatus, ScrubStatus, Scrubbed};
