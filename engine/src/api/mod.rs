//! The handles that users hold. They only send to the engine and wait for it.

mod blob;
mod commit;
mod link;
mod log;
mod pending;
mod reader;
mod store;
mod upkeep;
mod watch;

use std::ops::{Bound, RangeBounds};

pub use blob::{Blob, BlobInfo, BlobWriter};
pub use commit::Commit;
pub(crate) use link::{Link, open};
pub use log::{Log, LogInfo, Segment};
pub use pending::{Pending, Wait};
pub use reader::Reader;
pub use store::Store;
pub use upkeep::Losses;
pub use watch::Watch;

/// The first number in `range` and the first after it, where it has them.
fn half_open<T: Copy>(
    range: impl RangeBounds<T>,
    number: fn(T) -> u64,
) -> (Option<u64>, Option<u64>) {
    let edge = |bound: Bound<&T>, included: u64, excluded: u64| match bound {
        Bound::Included(&at) => Some(number(at).saturating_add(included)),
        Bound::Excluded(&at) => Some(number(at).saturating_add(excluded)),
        Bound::Unbounded => None,
    };
    (edge(range.start_bound(), 0, 1), edge(range.end_bound(), 1, 0))
}
