//! The formats of entries.

/// The bytes are one record. The library writes this unless it is told otherwise.
pub const OPAQUE: u8 = 0;
/// Each record is followed by a line feed, and has none within it.
pub const LINES: u8 = 1;
