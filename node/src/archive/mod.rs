//! The archive of `export` and `import`. `docs/cli.md` gives its bytes.

// Each module uses only those above it.
mod node;
mod record;

mod frame;
mod walk;

mod export;
mod import;

pub use export::export;
pub use import::{Archive, Clash};

use bytesize::ByteSize;

use crate::units::count;

/// What an archive holds.
#[derive(Debug, Default)]
pub struct Summary {
    pub logs: usize,
    pub blobs: usize,
    pub keys: usize,
    /// Of entries and blobs.
    pub bytes: u64,
    /// What its store could not give, each in a sentence.
    pub left_out: Vec<String>,
    /// What else its user should know, likewise.
    pub warnings: Vec<String>,
}

impl std::fmt::Display for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (logs, keys) = (count(self.logs, "log"), count(self.keys, "key"));
        write!(f, "{logs}, {keys} and {} ({})", count(self.blobs, "blob"), ByteSize(self.bytes))
    }
}
