//! The compact batch: records with their own times and keys, as text or as fields.
//!
//! A field is a name and a kind within a parent field. A record is a shape, which lists the numbers of
//! its fields, and its values lie in one column for each field. `docs/records.md` has the bytes.

// Each module uses only those above it.
mod column;
mod header;
mod kind;

mod fields;

mod build;
mod decode;

#[cfg(test)]
mod tests;

pub use build::{Builder, MAX_RECORD_BYTES};
pub(crate) use decode::for_each;
pub use header::Header;
