//! The largest things that a store takes. Anything larger is refused, and changes nothing.

/// The bytes of one entry.
pub const MAX_ENTRY_BYTES: usize = 64 << 20;
/// The bytes of all the entries of one commit.
pub const MAX_COMMIT_BYTES: usize = 256 << 20;
/// The changes of one commit. What it puts in the WAL, which is its keys, its names and about 64
/// bytes for each change, must also fit in 16 MiB, in the shortest ring, and in 3/16 of the memory
/// budget.
pub const MAX_COMMIT_CHANGES: usize = 100_000;
/// The bytes of the name of a log or a blob.
pub const MAX_NAME_BYTES: usize = 512;
/// The bytes of a key.
pub const MAX_KEY_BYTES: usize = 1 << 10;
/// The bytes of a key's value.
pub const MAX_VALUE_BYTES: usize = 64 << 10;
/// The disks of one store.
pub const MAX_DISKS: usize = 256;
/// How far [`Log::skip_to`](crate::Log::skip_to) can move the end of a log.
pub const MAX_SKIP_OFFSET: u64 = 1 << 61;
