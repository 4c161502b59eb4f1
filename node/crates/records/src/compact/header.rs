//! What a compact batch says about itself.

use prost::Message;

/// The start of a compact batch. It is never compressed.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Header {
    /// How the body is stored. A reader refuses a number that it does not know.
    #[prost(uint32, tag = "1")]
    pub codec: u32,
    /// How many records it holds.
    #[prost(uint32, tag = "2")]
    pub records: u32,
    /// The earliest time of a record, in microseconds since the Unix epoch.
    #[prost(sint64, tag = "3")]
    pub min_time: i64,
    /// How many microseconds later the latest is.
    #[prost(uint64, tag = "4")]
    pub time_span: u64,
    /// The body counts time in this power of ten of microseconds.
    #[prost(uint32, tag = "5")]
    pub time_scale: u32,
    /// About the length of the records as text: eight for each token, key and text record, and the
    /// lengths of their names and strings. A reader stops at a batch that yields more.
    #[prost(uint32, tag = "6")]
    pub weight: u32,
}

impl Header {
    /// The body is as it is.
    pub const PLAIN: u32 = 0;
    /// The body is one zstd frame.
    pub const ZSTD: u32 = 1;

    /// The header of the bytes of a compact batch, and the body that follows it.
    pub fn split(mut batch: &[u8]) -> Option<(Self, &[u8])> {
        Some((Self::decode_length_delimited(&mut batch).ok()?, batch))
    }
}
