//! Reed-Solomon coding and block checksums for Stripelog. Pure computation.

pub mod block;
