//! The Kafka protocol on Stripelog's topics.

#[allow(missing_docs)]
pub mod groups;
