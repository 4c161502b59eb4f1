//! Consumer groups, by Kafka's classic protocol, and their committed offsets.

// Each module uses only those above it.
mod clock;
mod options;

mod membership;

mod offsets;
mod table;

mod lag;
mod upkeep;

mod coordinator;

mod requests;

#[cfg(test)]
mod tests;

pub use coordinator::{Caller, Groups};
pub use options::GroupOptions;
pub use requests::*;
