mod data;
mod killing;
mod process;
mod store;

pub use data::{assert_same, count_lines, lines, random};
pub use killing::Victim;
pub use process::{Outcome, Process, program};
pub use store::Store;

pub const MIB: usize = 1 << 20;
