//! A full-text index of Stripelog's topics.

// Each module uses only those above it.
mod error;
pub mod limits;
mod options;
mod request;

pub use error::{BadQuery, SearchError};
pub use options::SearchOptions;
pub use request::{Answer, BadCursor, Cursor, Histogram, Hit, Request};
