//! Shares out the memory.

use crate::SearchOptions;

const MIN_BYTES: usize = 1 << 20;
/// Positions in a builder are 32 bits wide, and larger builders only miss the processor's cache more.
const MAX_BUILDER_BYTES: usize = 128 << 20;
/// With these, all that a partition has not saved fits in one commit of the engine.
const MAX_UNSAVED_BYTES: usize = 96 << 20;
const MAX_PIECE_BYTES: usize = 64 << 20;

/// In bytes. What it leaves over is for searches.
#[derive(Clone, Copy)]
pub struct Budget {
    /// For each thread's builder.
    pub builder: usize,
    pub cache: usize,
    /// For the pieces of all partitions that are only in memory.
    pub unsaved: usize,
    /// The largest piece that a merge makes. It needs three times as much.
    pub piece: usize,
}

impl Budget {
    pub fn of(options: &SearchOptions) -> Self {
        let sixteenth = options.memory_bytes.max(MIN_BYTES) / 16;
        Self {
            builder: MAX_BUILDER_BYTES.min(6 * sixteenth / options.threads.max(1)),
            cache: 4 * sixteenth,
            unsaved: MAX_UNSAVED_BYTES.min(2 * sixteenth),
            piece: MAX_PIECE_BYTES.min(sixteenth),
        }
    }
}
