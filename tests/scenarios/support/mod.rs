mod data;
mod fixture;
mod http;
mod kafka;
mod killing;
mod node;
mod process;
mod root;
mod sample;
mod store;

pub use data::{assert_same, count_lines, lines, random};
pub use fixture::Fixture;
pub use http::Answer;
pub use killing::Victim;
pub use node::Node;
pub use process::{HANG, Outcome, Process, program};
pub use root::{LoopDevice, SmallFileSystem};
pub use sample::{fill_with_samples, inventory, with_store};
pub use store::Store;

pub const MIB: usize = 1 << 20;
