//! How Stripelog reaches disks, time and randomness.
//!
//! The engine sees only [`Disk`] and [`Host`]. This crate implements them for Linux, and the
//! simulator implements them in memory, so both run the same engine code.

mod buffer;
mod context;
mod gate;
mod interface;
mod label;
mod member;
mod pace;
pub mod real;
mod traffic;

pub use buffer::{Buffer, BufferPool};
pub use context::Context;
pub use gate::Priority;
pub use interface::{Bay, Disk, Durability, Host, Io, Uptime};
pub use label::{DiskId, FORMAT_VERSION, LABEL_BLOCKS, Label, LabelError, StoreId, Tier};
pub use member::{Counters, Fault, Member, Term};
pub use pace::Pace;
pub use traffic::Traffic;
