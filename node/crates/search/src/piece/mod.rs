//! A piece indexes a run of one partition's records: a tantivy segment, and each record's time and offset.
//! Within it records are numbered from 0, as tantivy's documents.

// Each module uses only those above it.
mod column;
mod description;
mod files;
pub mod terms;

mod reader;
mod writer;

mod cache;
mod merge;

mod home;

pub use cache::Cache;
pub use column::BLOCK_DOCS;
pub use description::Description;
pub use home::Piece;
pub use merge::merge;
pub use reader::Reader;
pub use writer::{Writer, Written};
