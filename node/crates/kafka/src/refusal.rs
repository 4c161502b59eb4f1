//! The two ways in which a request fails: with a code in its answer, or with its connection.

use std::{fmt::Display, io};

use kafka_protocol::{ResponseError, protocol::StrBytes};
use stripelog_access::TooSlow;
use stripelog_engine::Error;
use stripelog_records::{Unreadable, kafka::BadBatch};
use stripelog_topics::TopicError;

/// Why a part of a request was not carried out.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub code: ResponseError,
    pub message: StrBytes,
}

pub(crate) type Result<T, E = Refusal> = std::result::Result<T, E>;

/// A message can quote a client's text, and must fit in a string of the protocol.
const MAX_MESSAGE_CHARS: usize = 500;

impl Refusal {
    pub fn new(code: ResponseError, message: impl Display) -> Self {
        let message: String = message.to_string().chars().take(MAX_MESSAGE_CHARS).collect();
        Self { code, message: message.into() }
    }
}

/// The error code and message that an answer has for `outcome`.
pub(crate) fn verdict<T>(outcome: &Result<T>) -> (i16, Option<StrBytes>) {
    outcome.as_ref().err().map_or((0, None), |it| (it.code.code(), Some(it.message.clone())))
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::NoSuchLog(_) => ResponseError::UnknownTopicOrPartition,
            Error::Trimmed { .. } | Error::PastEnd { .. } => ResponseError::OffsetOutOfRange,
            Error::TooLarge { .. } => ResponseError::MessageTooLarge,
            Error::Invalid(_) => ResponseError::InvalidRequest,
            // The one code from which clients conclude that the records may have been written.
            Error::OutcomeUnknown(_) => ResponseError::NotEnoughReplicasAfterAppend,
            // Clients try again after this one, and a full or degraded store can recover.
            _ => ResponseError::KafkaStorageError,
        };
        Self::new(code, error)
    }
}

impl From<TopicError> for Refusal {
    fn from(error: TopicError) -> Self {
        let code = match error {
            TopicError::BadName(_) => ResponseError::InvalidTopicException,
            TopicError::Exists(_) => ResponseError::TopicAlreadyExists,
            TopicError::Unknown(_) => ResponseError::UnknownTopicOrPartition,
            TopicError::TooManyPartitions(_) => ResponseError::PolicyViolation,
            TopicError::Reserved(_) => ResponseError::LeaderNotAvailable,
            TopicError::Store(error) => return error.into(),
        };
        Self::new(code, error)
    }
}

impl From<BadBatch> for Refusal {
    fn from(error: BadBatch) -> Self {
        let code = match error {
            BadBatch::OldFormat(_) => ResponseError::UnsupportedForMessageFormat,
            BadBatch::Checksum => ResponseError::CorruptMessage,
            BadBatch::UnknownCodec(_) => ResponseError::UnsupportedCompressionType,
            BadBatch::Transactional => ResponseError::TransactionalIdAuthorizationFailed,
            BadBatch::TooLarge => ResponseError::MessageTooLarge,
            BadBatch::Malformed(_) => ResponseError::InvalidRecord,
        };
        Self::new(code, error)
    }
}

impl From<Unreadable> for Refusal {
    fn from(error: Unreadable) -> Self {
        Self::new(ResponseError::CorruptMessage, error)
    }
}

/// Why a connection ends.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    TooSlow(#[from] TooSlow),
    #[error("it claims a request of {0} bytes, and the limit is {1}; do both sides agree on TLS?")]
    FrameLength(i32, usize),
    #[error("a request is malformed: {0}")]
    Malformed(String),
    #[error("version {1} of the request with key {0} is not supported")]
    Unsupported(i16, i16),
    #[error("it must log in with SASL first")]
    NotLoggedIn,
    #[error("its login failed")]
    LoginFailed,
    #[error("a produce request with acks=0 failed: {0}")]
    Unacknowledged(StrBytes),
    #[error("a request could not be answered: {0}")]
    Internal(String),
}

impl From<tokio::task::JoinError> for Fault {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Internal(error.to_string())
    }
}
