//! What passes between searches and the task that keeps a partition's index.

use std::sync::Arc;

use crate::piece::Piece;

/// A partition's index at one moment.
#[derive(Clone, Default)]
pub struct View {
    /// In order. They cover the log from its start up to `end`.
    pub pieces: Arc<[Arc<Piece>]>,
    pub end: u64,
    /// Whether waiting is in vain: the log cannot be read, or memory is full and nothing can be saved.
    pub is_stalled: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Wishes {
    pub is_on: bool,
    /// A search waits for the records before this.
    pub end: u64,
    /// The number of a piece that a search could not read.
    pub damaged: Option<u64>,
}
