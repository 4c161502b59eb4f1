//! Turns records into a piece.
//!
//! Tantivy's own writer is made for ranking, and for a schema known in advance. Here each word costs one
//! look into a hash table and one entry in a list, which is sorted once, straight into tantivy's files.

// Each module uses only those above it.
mod fields;
mod paths;
mod table;

mod vocabulary;

mod builder;

mod job;

pub use builder::Builder;
pub use job::{Built, index_log};
