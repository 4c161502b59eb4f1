//! Keeps the pieces that were open last, and the pages of blobs that were read last.

use std::{fmt, hash::Hash, io, ops::Range, sync::Arc};

use lru::LruCache;
use parking_lot::Mutex;
use stripelog_engine::{Blob, Bytes, Wait};
use tantivy::{
    HasLen,
    directory::{FileHandle, FileSlice, OwnedBytes},
};

use super::reader::Reader;

const PAGE_BYTES: usize = 32 << 10;

type Weighted<K, V> = LruCache<K, (V, usize)>;

/// Values with their weights in bytes, of which the least recently used give way.
pub struct Recent<K, V> {
    max_bytes: usize,
    /// With the sum of the weights.
    held: Mutex<(Weighted<K, V>, usize)>,
}

impl<K: Hash + Eq, V: Clone> Recent<K, V> {
    fn new(max_bytes: usize) -> Self {
        Self { max_bytes, held: Mutex::new((LruCache::unbounded(), 0)) }
    }

    pub fn get(&self, key: &K) -> Option<V> {
        self.held.lock().0.get(key).map(|(value, _)| value.clone())
    }

    pub fn insert(&self, key: K, value: V, weight: usize) {
        let (values, bytes) = &mut *self.held.lock();
        *bytes += weight;
        *bytes -= values.put(key, (value, weight)).map_or(0, |(_, replaced)| replaced);
        while *bytes > self.max_bytes
            && let Some((_, (_, weight))) = values.pop_lru()
        {
            *bytes -= weight;
        }
    }

    pub fn remove(&self, key: &K) {
        let (values, bytes) = &mut *self.held.lock();
        *bytes -= values.pop(key).map_or(0, |(_, weight)| weight);
    }
}

type Pages = Recent<(u64, usize), Bytes>;

/// Shared by all pieces, which it knows by their numbers.
pub struct Cache {
    pub(super) readers: Recent<u64, Arc<Reader>>,
    pages: Arc<Pages>,
}

impl Cache {
    pub fn new(bytes: usize) -> Self {
        Self { readers: Recent::new(bytes / 4), pages: Arc::new(Recent::new(bytes - bytes / 4)) }
    }

    /// Reading it blocks.
    pub(super) fn file(&self, piece: u64, blob: Blob) -> FileSlice {
        FileSlice::new(Arc::new(PagedBlob { piece, blob, pages: self.pages.clone() }))
    }
}

struct PagedBlob {
    piece: u64,
    blob: Blob,
    pages: Arc<Pages>,
}

impl PagedBlob {
    /// Reads a run of pages in one go, and keeps them unless they would push out too much else.
    fn fetch(&self, numbers: Range<usize>) -> io::Result<Bytes> {
        let (start, end) = (numbers.start * PAGE_BYTES, self.len().min(numbers.end * PAGE_BYTES));
        let bytes = self.blob.read(start as u64..end as u64).wait().map_err(io::Error::other)?;
        if bytes.len() <= self.pages.max_bytes / 16 {
            for (number, page) in numbers.zip(bytes.chunks(PAGE_BYTES)) {
                self.pages.insert((self.piece, number), Bytes::copy_from_slice(page), page.len());
            }
        }
        Ok(bytes)
    }
}

impl FileHandle for PagedBlob {
    /// Gives a copy, so that nothing keeps a page in memory after the cache has let it go.
    fn read_bytes(&self, range: Range<usize>) -> io::Result<OwnedBytes> {
        if range.end > self.len() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut copy = Vec::with_capacity(range.len());
        while copy.len() < range.len() {
            let at = range.start + copy.len();
            let bytes = match self.pages.get(&(self.piece, at / PAGE_BYTES)) {
                Some(page) => page,
                None => self.fetch(at / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES))?,
            };
            let bytes = &bytes[at % PAGE_BYTES..];
            copy.extend_from_slice(&bytes[..bytes.len().min(range.end - at)]);
        }
        Ok(OwnedBytes::new(copy))
    }
}

impl HasLen for PagedBlob {
    fn len(&self) -> usize {
        self.blob.len() as usize
    }
}

impl fmt::Debug for PagedBlob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.blob.fmt(f)
    }
}
