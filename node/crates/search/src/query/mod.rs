//! The query language.

mod parse;
mod scan;
mod tree;

pub use parse::parse;
pub use tree::{Query, Scope};
