//! The requests that make, change, describe and delete topics.

mod config;

mod configs;
pub(crate) mod records;

mod topics;

pub(crate) use configs::Configs;
pub(crate) use topics::TopicAdmin;
