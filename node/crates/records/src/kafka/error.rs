//! Why bytes are not a batch that the node takes.

use crate::inflate::InflateError;

/// Why a batch is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadBatch {
    /// It is a message set from before Kafka 0.11.
    #[error("message format {0} is not supported; use a client that writes format 2 (Kafka 0.11)")]
    OldFormat(u8),
    /// It was damaged on its way, so sending it again may work.
    #[error("the batch does not match its checksum")]
    Checksum,
    /// Its compression has no name in Kafka.
    #[error("compression {0} is unknown; use none, gzip, snappy, lz4 or zstd")]
    UnknownCodec(u16),
    /// It is part of a transaction.
    #[error("transactions are not supported; produce without a transactional id")]
    Transactional,
    /// Its records take more than the limit once inflated.
    #[error("the records inflate past the limit; send smaller batches")]
    TooLarge,
    /// The producer built it wrongly.
    #[error("the batch is malformed: {0}")]
    Malformed(&'static str),
}

impl From<InflateError> for BadBatch {
    fn from(error: InflateError) -> Self {
        match error {
            InflateError::TooLarge => Self::TooLarge,
            InflateError::Damaged(_) => Self::UNDECODABLE,
        }
    }
}

impl BadBatch {
    pub(super) const UNDECODABLE: Self = Self::Malformed("its records cannot be decompressed");
}
