//! Why a request was refused.

use bytesize::ByteSize;
use stripelog_engine::Error;
use stripelog_topics::TopicError;

/// None of the request was stored, unless the store says that its
/// [outcome is unknown](Error::OutcomeUnknown).
#[derive(Debug, thiserror::Error)]
pub enum IntakeError {
    /// Its content type or encoding is not one that is taken.
    #[error("{0}")]
    Unsupported(String),
    /// The body is not what it says that it is.
    #[error("{0}")]
    Malformed(String),
    /// It is past a limit.
    #[error("{what} is larger than the limit of {}", ByteSize(*limit as u64))]
    TooLarge {
        /// The body, or a part of it.
        what: String,
        /// In bytes.
        limit: usize,
    },
    /// The topic cannot be made, or the store refused.
    #[error(transparent)]
    Topic(#[from] TopicError),
}

impl From<Error> for IntakeError {
    fn from(error: Error) -> Self {
        Self::Topic(error.into())
    }
}

impl IntakeError {
    pub(crate) fn too_large(what: impl Into<String>, limit: usize) -> Self {
        Self::TooLarge { what: what.into(), limit }
    }

    /// The HTTP status. Only after 503 can the same request succeed later.
    pub fn status(&self) -> u16 {
        match self {
            Self::Unsupported(_) => 415,
            Self::Malformed(_) | Self::Topic(TopicError::BadName(_)) => 400,
            Self::TooLarge { .. } | Self::Topic(TopicError::Store(Error::TooLarge { .. })) => 413,
            Self::Topic(TopicError::TooManyPartitions(_)) => 403,
            // A full store too: shippers keep their records and try again.
            Self::Topic(_) => 503,
        }
    }
}
