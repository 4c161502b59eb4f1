//! How Stripelog reaches disks, time and randomness.
//!
//! The engine sees only [`Disk`] and [`Host`]. This crate implements them for Linux, and the
//! simulator implements them in memory, so both run the same engine code.

mod buffer;
mod interface;

pub use buffer::{Buffer, BufferPool};
pub use interface::{Disk, Durability, Host, Io};
