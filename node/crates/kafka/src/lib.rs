//! The Kafka protocol on Stripelog's topics.
