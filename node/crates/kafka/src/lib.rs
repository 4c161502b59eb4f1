//! The Kafka protocol on Stripelog's topics.
//!
//! A [`Broker`] is the one broker of its cluster, and leads every partition. It has no replicas to
//! wait for: whatever `acks` a producer asks for, its records are durable and erasure-coded before
//! they are acknowledged or can be read.

// Each module uses only those above it.
mod groups;
mod refusal;
mod versions;

mod aside;
mod directory;
mod metrics;
mod options;
mod wire;

mod fetch;
mod login;
mod metadata;
mod offsets;
mod produce;

mod admin;
mod outbox;

mod dispatch;

mod connection;

mod broker;

#[cfg(test)]
mod tests;

pub use broker::Broker;
pub use groups::GroupOptions;
pub use options::{BadEndpoint, Endpoint, KafkaOptions};
