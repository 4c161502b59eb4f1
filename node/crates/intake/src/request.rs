//! A request and its answer, apart from any transport.

use bytes::Bytes;
use serde::Serialize;
use stripelog_access::Permit;

use crate::IntakeError;

/// A body to store. The caller has checked the sender's right to write, and charges its quotas.
#[derive(Debug)]
pub struct Request {
    /// It is made if need be.
    pub topic: String,
    /// What the body holds.
    pub format: Format,
    /// How the body is compressed.
    pub encoding: Encoding,
    /// It chooses the partition, and is kept with each record.
    pub key: Option<Bytes>,
    /// As it was sent.
    pub body: Bytes,
    /// The memory of the body. It is grown for the work, and kept until the store has answered.
    pub permit: Permit,
}

/// What was stored, and is durable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Taken {
    /// How many records.
    pub records: u64,
    /// How many of them should have had fields, and were kept as text.
    pub unparsed: u64,
    /// Where they are. `None` if there were none.
    pub partition: Option<u32>,
    /// The offset of the first. The others follow it.
    pub offset: Option<u64>,
    /// The length of the body, inflated.
    pub bytes: u64,
}

/// What a body holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Lines, each kept byte for byte.
    Text,
    /// A JSON object on each line.
    JsonLines,
    /// JSON objects, or arrays of them, laid out in any way. Failing that, as [`Format::JsonLines`].
    Json,
    /// Lines, of which some may be JSON objects.
    Unstated,
    /// An OTLP logs request in protobuf.
    OtlpProtobuf,
    /// An OTLP logs request in JSON.
    OtlpJson,
}

/// A content type without its parameters, in lower case.
fn essence(content_type: Option<&str>) -> String {
    content_type.and_then(|it| it.split(';').next()).unwrap_or("").trim().to_ascii_lowercase()
}

impl Format {
    /// That of a body of records with this content type.
    pub fn of_records(content_type: Option<&str>) -> Result<Self, IntakeError> {
        match &*essence(content_type) {
            "text/plain" => Ok(Self::Text),
            "application/x-ndjson"
            | "application/ndjson"
            | "application/jsonl"
            | "application/jsonlines"
            | "application/x-jsonlines" => Ok(Self::JsonLines),
            "application/json" => Ok(Self::Json),
            // What curl and its like send unless they are told otherwise.
            "" | "application/x-www-form-urlencoded" | "application/octet-stream" => {
                Ok(Self::Unstated)
            }
            other => Err(IntakeError::Unsupported(format!(
                "records cannot come as {other:?}; send text/plain, application/x-ndjson or application/json"
            ))),
        }
    }

    /// That of an OTLP request with this content type.
    pub fn of_otlp(content_type: Option<&str>) -> Result<Self, IntakeError> {
        match &*essence(content_type) {
            "application/x-protobuf" | "application/protobuf" => Ok(Self::OtlpProtobuf),
            "application/json" => Ok(Self::OtlpJson),
            other => Err(IntakeError::Unsupported(format!(
                "OTLP cannot come as {other:?}; send application/x-protobuf or application/json"
            ))),
        }
    }

    pub(crate) fn is_otlp(self) -> bool {
        matches!(self, Self::OtlpProtobuf | Self::OtlpJson)
    }
}

/// How a body is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// Not at all.
    Identity,
    /// One or more gzip members.
    Gzip,
    /// One or more zstd frames.
    Zstd,
}

impl Encoding {
    /// That of a body with this content encoding.
    pub fn parse(content_encoding: Option<&str>) -> Result<Self, IntakeError> {
        match &*content_encoding.unwrap_or("").trim().to_ascii_lowercase() {
            "" | "identity" => Ok(Self::Identity),
            "gzip" | "x-gzip" => Ok(Self::Gzip),
            "zstd" => Ok(Self::Zstd),
            other => Err(IntakeError::Unsupported(format!(
                "a body cannot have the encoding {other:?}; send it with gzip, zstd or none"
            ))),
        }
    }
}
