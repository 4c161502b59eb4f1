//! How records lie in Stripelog's entries. The engine keeps only the tag that says which way.
//!
//! Every way in makes a [`Batch`], and every way out reads any entry with [`for_each`] or [`as_lines`].

mod tag;

mod batch;
mod read;

pub use batch::Batch;
pub use read::{Record, Unreadable, as_lines, for_each};
