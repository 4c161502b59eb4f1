//! A full-text index of Stripelog's topics, kept in the same store as they are.
//!
//! [`Search`] follows each partition's log and makes pieces of it: tantivy segments that hold each record's
//! words, offset and time, but not its text. A piece is searched from memory until it is worth saving as a
//! blob. The log is the only journal: after a crash, indexing goes on from the last commit point.
//! `docs/search.md` describes the query language.

// Each module uses only those above it.
mod error;
pub mod limits;
mod metrics;
mod number;
mod options;
mod request;
mod words;

mod piece;
mod query;

mod build;
mod find;

mod keep;

mod run;

mod search;

pub use error::{BadQuery, SearchError};
pub use options::SearchOptions;
pub use request::{Answer, BadCursor, Cursor, Histogram, Hit, Request};
pub use search::Search;
