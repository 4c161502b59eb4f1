//! A piece where it lives: in memory until it is saved, then in a blob.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use stripelog_engine::{Blob, Bytes, Wait};
use tantivy::directory::{FileSlice, OwnedBytes};

use super::{cache::Cache, description::Description, reader::Reader, writer::Written};

/// What tantivy holds for any open segment, by estimate.
const READER_BYTES: usize = 16 << 10;

enum Home {
    Memory(OwnedBytes),
    Blob(Blob),
}

/// It stays readable after its blob is deleted, so a search sees the pieces of one moment.
pub struct Piece {
    /// No other piece in this process has the same.
    pub id: u64,
    pub description: Description,
    home: Home,
    cache: Arc<Cache>,
}

impl Piece {
    fn new(description: Description, home: Home, cache: &Arc<Cache>) -> Arc<Self> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let id = MADE.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { id, description, home, cache: cache.clone() })
    }

    pub fn in_memory(Written { description, bytes }: Written, cache: &Arc<Cache>) -> Arc<Self> {
        Self::new(description, Home::Memory(bytes), cache)
    }

    pub fn in_blob(description: Description, blob: Blob, cache: &Arc<Cache>) -> Arc<Self> {
        Self::new(description, Home::Blob(blob), cache)
    }

    pub fn is_saved(&self) -> bool {
        matches!(self.home, Home::Blob(_))
    }

    /// All of it, unless it is saved.
    pub fn unsaved(&self) -> Option<Bytes> {
        match &self.home {
            Home::Memory(bytes) => Some(Bytes::from_owner(bytes.clone())),
            Home::Blob(_) => None,
        }
    }

    /// Opens it for a search, which reads by range. Blocks.
    pub fn open(&self) -> io::Result<Arc<Reader>> {
        if let Some(reader) = self.cache.readers.get(&self.id) {
            return Ok(reader);
        }
        let reader = Arc::new(self.open_with(|blob| Ok(self.cache.file(self.id, blob.clone())))?);
        // The lists of its dictionaries' blocks and of its columns' blocks.
        let lists = self.description.bytes() / 256 + self.description.docs as usize / 16;
        self.cache.readers.insert(self.id, reader.clone(), READER_BYTES + lists);
        Ok(reader)
    }

    /// Opens it for a merge, which reads everything once. Blocks.
    pub fn load(&self) -> io::Result<Reader> {
        self.open_with(|blob| Ok(Vec::from(blob.read(..).wait().map_err(io::Error::other)?).into()))
    }

    fn open_with(&self, read: impl FnOnce(&Blob) -> io::Result<FileSlice>) -> io::Result<Reader> {
        let file = match &self.home {
            Home::Memory(bytes) => FileSlice::new(Arc::new(bytes.clone())),
            Home::Blob(blob) => read(blob)?,
        };
        Reader::open(&self.description, file)
    }
}

impl Drop for Piece {
    /// Its reader would keep the space of a deleted blob from being freed.
    fn drop(&mut self) {
        self.cache.readers.remove(&self.id);
    }
}
