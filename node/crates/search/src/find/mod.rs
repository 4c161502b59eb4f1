//! Answers a query from pieces. Everything here may block.

// Each module uses only those above it.
mod docs;
mod histogram;
mod patience;

mod phrase;

mod matching;

mod fetch;
mod gather;

pub use fetch::{fetch, lanes};
pub use gather::{Found, Gatherer};
pub use patience::Patience;
