//! The formats of entries.

/// The bytes are one record. The library writes this unless it is told otherwise.
pub const OPAQUE: u8 = 0;
/// Each record is followed by a line feed, and has none within it.
pub const LINES: u8 = 1;
/// One of Kafka's record batches, as it came: see [`kafka`](crate::kafka).
pub const KAFKA: u8 = 2;
/// Records with times, keys and fields: see [`compact`](crate::compact).
pub const COMPACT: u8 = 3;
/// One zstd frame of what [`LINES`] would hold.
pub const ZSTD_LINES: u8 = 4;
