//! JSON as a flat run of [`Token`]s, which is how structured records pass between text and batches.
//!
//! Names, strings and numbers keep the spelling that they came with, so nothing is rounded, reordered
//! or merged on the way.

// Each module uses only those above it.
mod token;

mod escape;

mod scan;
mod write;

pub use escape::unescape;
pub use scan::{Error, MAX_DEPTH, MAX_TOKENS, Problem, Scanner, scan_object};
pub use token::{Token, Value};
pub use write::write;
