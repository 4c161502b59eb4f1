//! How records lie in Stripelog's entries. The engine keeps only the tag that says which way.
//!
//! Every way in makes a [`Batch`], and every way out reads any entry with [`for_each`], [`as_lines`] or
//! [`for_each_parsed`].

// Each module uses only those above it.
mod frame;
mod inflate;
pub mod json;
mod tag;
pub mod varint;

mod batch;
mod record;

pub mod compact;
pub mod kafka;

mod read;

mod kafka_server;

pub use batch::Batch;
pub use frame::ZSTD_LEVEL;
pub use inflate::{InflateError, gunzip, inflate, unzstd};
pub use kafka_server::{Served, Server};
pub use read::{Unreadable, as_lines, for_each, for_each_at, for_each_parsed};
pub use record::{Content, Parsed, Record};
