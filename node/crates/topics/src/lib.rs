//! Topics and partitions on a Stripelog store, shared by every way in and out of a node.
//!
//! A partition is the log `TOPIC/N`, and a topic exists while it has one. What a node knows about
//! either is in keys and blobs that [go when it goes](belongings).

// Each module uses only those above it.
mod name;

pub mod belongings;

mod settings;

mod topic;

mod registry;

#[cfg(test)]
mod tests;

pub use name::{BadName, LogName, check_topic};
pub use registry::{TopicError, Topics};
pub use settings::Settings;
pub use topic::{Partition, Topic};
