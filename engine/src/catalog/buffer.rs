//! A log's entries that no flush has indexed yet.

use std::rc::Rc;

use crate::format::{Entry, Offset, Piece};

#[derive(Clone)]
pub(crate) enum Buffered {
    InMemory(Entry),
    /// It bypassed the WAL, and is in bands already.
    Placed(Box<Piece>),
}

impl Buffered {
    pub fn end(&self) -> Offset {
        match self {
            Self::InMemory(entry) => entry.end(),
            Self::Placed(piece) => piece.end(),
        }
    }

    pub fn summary(&self) -> Piece {
        match self {
            Self::InMemory(entry) => Piece::of_entry(entry),
            Self::Placed(piece) => (**piece).clone(),
        }
    }
}

#[derive(Default)]
pub(crate) struct LogBuffer {
    /// Shared with the flush that is writing them.
    frozen: Option<Rc<Vec<Buffered>>>,
    fresh: Vec<Buffered>,
}

impl LogBuffer {
    pub fn push(&mut self, entry: Buffered) {
        // Among very many logs, most get one entry between two flushes.
        if self.fresh.is_empty() {
            self.fresh.reserve_exact(1);
        }
        self.fresh.push(entry);
    }

    /// The entries that end after `offset`, in order.
    pub fn after(&self, offset: Offset) -> impl Iterator<Item = &Buffered> {
        let frozen = self.frozen.as_deref().map_or(&[][..], Vec::as_slice);
        [frozen, &self.fresh]
            .into_iter()
            .flat_map(move |run| &run[run.partition_point(|entry| entry.end() <= offset)..])
    }

    /// Freezes all entries, those left by a failed flush too.
    pub fn freeze(&mut self) -> Rc<Vec<Buffered>> {
        let fresh = std::mem::take(&mut self.fresh);
        match &mut self.frozen {
            Some(frozen) => Rc::make_mut(frozen).extend(fresh),
            None => self.frozen = Some(Rc::new(fresh)),
        }
        self.frozen.clone().expect("just set")
    }

    pub fn drop_frozen(&mut self) {
        self.frozen = None;
    }
}

/// What unflushed entries take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Load {
    pub memory_bytes: usize,
    /// At least what a flush would write for them, before parity.
    pub data_bytes: u64,
    /// At least what they would add to a checkpoint.
    pub metadata_bytes: u64,
}

impl Load {
    /// That of one entry, of which `bytes` are still to be written, less those bytes' memory.
    pub fn of_entry(bytes: usize) -> Self {
        const MAX_HEADER_BYTES: u64 = 48;
        const PIECE_BYTES: u64 = 96;
        Self {
            // A vector that grows by doubling is at least half full.
            memory_bytes: 2 * size_of::<Buffered>(),
            data_bytes: bytes as u64 + MAX_HEADER_BYTES,
            metadata_bytes: PIECE_BYTES,
        }
    }
}

impl std::ops::Add for Load {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            memory_bytes: self.memory_bytes + other.memory_bytes,
            data_bytes: self.data_bytes + other.data_bytes,
            metadata_bytes: self.metadata_bytes + other.metadata_bytes,
        }
    }
}

impl std::ops::Sub for Load {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            memory_bytes: self.memory_bytes - other.memory_bytes,
            data_bytes: self.data_bytes - other.data_bytes,
            metadata_bytes: self.metadata_bytes - other.metadata_bytes,
        }
    }
}
