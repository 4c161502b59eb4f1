//! The index on a real store, through its public API.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod model;
mod rig;

mod agreement;
mod keeping;
mod limits;
