//! One function for each request about groups. None fails: errors are part of each response.

mod fields;

mod admin;
mod commits;
mod find;
mod members;

pub use admin::{delete, describe, list};
pub use commits::{commit_offsets, delete_offsets, fetch_offsets};
pub use find::find_coordinator;
pub use members::{heartbeat, join, leave, sync};
