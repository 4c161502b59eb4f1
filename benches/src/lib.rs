//! What the suite and the Criterion benchmarks share: Stripelog and its peers, driven alike.
//! `docs/performance.md` gives the method and the figures.

// Each module uses only those above it.
pub mod data;
pub mod device;
pub mod interrupt;
pub mod sample;
pub mod tool;

pub mod coding;
pub mod writers;

pub mod fio;
pub mod hybrid;
pub mod isal;
pub mod peers;
pub mod program;
pub mod rig;
pub mod scratch;
