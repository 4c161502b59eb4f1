//! Runs the engine on any [`Disk`]s and [`Host`], such as the simulator's.
//!
//! Most programs want [`Store::open`] instead, which does this with real disks on a thread of its
//! own.

use futures_channel::oneshot;
pub use stripelog_disk::{Bay, Disk, Host};
use strum::VariantNames;

pub use crate::store::{Machine, Stopped, amend, format};
use crate::{Options, Result, Store, api, mark::Mark, store};

/// Opens the store on a machine's disks.
///
/// Returns a future that gives the store, and the engine. The engine is a future too, which must be
/// polled, on this thread, for anything to happen. It ends when the store is closed or fails to
/// open. Dropping it earlier is a process crash.
pub fn start(
    machine: Machine,
    options: Options,
) -> (impl Future<Output = Result<Store>> + Send, impl Future<Output = Stopped>) {
    let (on_open, opened) = oneshot::channel();
    (api::open(opened, None), store::run(machine, options, on_open))
}

/// Every name that the engine passes to [`Host::mark`].
pub fn marks() -> impl Iterator<Item = &'static str> {
    stripelog_wal::Mark::VARIANTS.iter().chain(Mark::VARIANTS).copied()
}
