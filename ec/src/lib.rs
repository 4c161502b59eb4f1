//! Reed-Solomon coding and block checksums for Stripelog. Pure computation.
//!
//! ```
//! use stripelog_ec::Code;
//!
//! let code: Code = "2+1".parse()?;
//! let mut parity = [0; 4];
//! code.encode(&[b"left", b"over"], &mut [&mut parity]);
//!
//! let (mut lost, mut kept) = ([0; 4], *b"over");
//! code.reconstruct(&mut [&mut lost, &mut kept, &mut parity], 0b110, 0b001)?;
//! assert_eq!(&lost, b"left");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The code repairs erasures only. Finding out which shards are bad is the job of [`block`].

pub mod block;
mod code;
mod field;
mod grid;
mod kernel;
mod matrix;

pub use code::{CODEC, Code, CodeError, MAX_SHARDS, TooFewShards};
pub use grid::Grid;
pub use kernel::{kernel_name, prefetch};
