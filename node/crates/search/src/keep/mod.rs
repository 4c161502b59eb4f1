//! Keeps each partition's index up with its log.

// Each module uses only those above it.
mod budget;
mod policy;
mod saved;
mod view;

mod workers;

mod shelf;

mod follower;

mod indexes;

pub use indexes::{Index, Indexes};
pub use view::View;
pub use workers::{Workers, blocking};
