//! Who is in a group and what each was assigned. It does no IO and is told the time.

// Each module uses only those above it.
mod profile;

mod member;
mod snapshot;

mod tally;

mod roster;

mod join;

mod group;

#[cfg(test)]
mod tests;

pub use group::{Group, State};
pub use join::Join;
pub use member::{Awaited, Joined, Outcome};
pub use profile::{Profile, Protocol};
pub use roster::Claim;
pub use snapshot::Snapshot;
