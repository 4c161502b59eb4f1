//! Benchmarks of Stripelog and its peers. `docs/benchmarks.md` gives the method and the figures.

pub mod device;
pub mod raft;

use std::path::Path;

use stripelog_engine::{Store, Wait};
use tempfile::TempDir;

/// A default store that is removed when this is dropped.
pub struct Scratch {
    /// Declared first, so that it closes before its folder goes.
    pub store: Store,
    _folder: TempDir,
}

impl Scratch {
    /// Makes it in a new folder within `parent`.
    pub fn new(parent: impl AsRef<Path>) -> anyhow::Result<Self> {
        let folder = TempDir::new_in(parent)?;
        Ok(Self {
            store: Store::open_or_create(folder.path().join("store")).wait()?,
            _folder: folder,
        })
    }
}

/// Bytes that do not compress.
pub fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}
