//! One request, from its header to its answer.

use bytes::{Buf, Bytes};
use kafka_protocol::{
    ResponseError,
    messages::{ApiKey, RequestHeader, ResponseHeader},
    protocol::{Decodable, Encodable},
};
use stripelog_access::Permit;

use super::{Answer, Frame, fields};
use crate::{refusal::Fault, versions};

/// Requests this simple fit in the slack of a permit and of a connection's buffers.
const UNCOUNTED_BYTES: usize = 16 << 10;

pub(crate) struct Call {
    pub key: ApiKey,
    pub version: i16,
    pub client_id: String,
    /// What follows the header, until it is decoded.
    pub body: Bytes,
    pub memory: Permit,
    correlation_id: i32,
}

impl Call {
    pub fn of(Frame { mut bytes, memory }: Frame) -> Result<Self, Fault> {
        let mut start = bytes.get(..8).ok_or(Fault::Malformed("it has no header".to_owned()))?;
        let (number, version, correlation_id) = (start.get_i16(), start.get_i16(), start.get_i32());
        let (key, client_id) = match ApiKey::try_from(number) {
            Ok(key) if versions::supports(key, version) => {
                let header_version = key.request_header_version(version);
                let (header, _) = fields::decode::<RequestHeader>(&mut bytes, header_version)?;
                (key, header.client_id.unwrap_or_default().as_str().to_owned())
            }
            Ok(ApiKey::ApiVersions) => (ApiKey::ApiVersions, String::new()),
            _ => return Err(Fault::Unsupported(number, version)),
        };
        Ok(Self { key, version, client_id, body: bytes, memory, correlation_id })
    }

    pub async fn decode<R: Decodable>(&mut self) -> Result<R, Fault> {
        self.decode_as(self.version).await
    }

    pub async fn decode_as<R: Decodable>(&mut self, version: i16) -> Result<R, Fault> {
        let mut body = std::mem::take(&mut self.body);
        // Only decoding tells how much memory it takes, and none is held while waiting for that.
        let bytes = match fields::decode(&mut body.clone(), version)? {
            (request, bytes) if bytes <= UNCOUNTED_BYTES || self.memory.try_grow(bytes) => {
                return Ok(request);
            }
            (_, bytes) => bytes,
        };
        self.memory.grow(bytes).await;
        Ok(fields::decode(&mut body, version)?.0)
    }

    /// An answer with only its header so far.
    pub fn begin_answer(&self) -> Result<Answer, Fault> {
        let mut answer = Answer::default();
        let header = ResponseHeader::default().with_correlation_id(self.correlation_id);
        answer.encode(&header, self.key.response_header_version(self.version))?;
        Ok(answer)
    }

    pub fn answer(&self, response: &impl Encodable) -> Result<Answer, Fault> {
        let mut answer = self.begin_answer()?;
        answer.encode(response, self.version)?;
        Ok(answer)
    }

    /// Passes on to `answer` as much of the request's memory as it takes.
    pub fn hand_over(mut self, mut answer: Answer) -> Answer {
        self.memory.shrink_to(answer.remaining());
        answer.memory.push(self.memory.into());
        answer
    }

    /// As [`Call::hand_over`], for an answer that may be longer than its request. No later answer of
    /// the connection may be waiting to be sent, since that might hold the memory.
    pub async fn pay_for(mut self, answer: Answer) -> Answer {
        self.memory.grow(answer.remaining().saturating_sub(self.memory.bytes())).await;
        self.hand_over(answer)
    }

    /// Answers ApiVersions. A client from the future is told in version 0 what to try instead.
    pub fn list_versions(&self) -> Result<Answer, Fault> {
        if versions::supports(self.key, self.version) {
            return self.answer(&versions::list());
        }
        let mut answer = self.begin_answer()?;
        answer.encode(
            &versions::list().with_error_code(ResponseError::UnsupportedVersion.code()),
            0,
        )?;
        Ok(answer)
    }
}
