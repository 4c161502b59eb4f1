//! From files and pipes to entries of whole lines.

mod batches;
mod input;
mod pool;
mod relay;

use bytesize::ByteSize;
use stripelog_engine::limits::MAX_ENTRY_BYTES;

pub use batches::Batches;
pub use input::Input;
pub use relay::Relay;

/// Not counting the line feed.
const MAX_LINE_BYTES: usize = MAX_ENTRY_BYTES;

/// `line` counts from 1.
fn too_long(line: u64) -> anyhow::Error {
    let limit = ByteSize(MAX_LINE_BYTES as u64);
    anyhow::anyhow!("line {line} is longer than the limit of {limit}; split it or leave it out")
}
