//! Decodes a bounded number of fields.
//!
//! Two bytes of a request can stand for a hundred in memory, and the decoder believes any count up
//! to the bytes that remain. So it is told that no more bytes remain than it may decode fields.

use std::ops::Range;

use bytes::{Buf, Bytes};
use kafka_protocol::protocol::{
    Decodable,
    buf::{ByteBuf, NotEnoughBytesError},
};

use crate::refusal::Fault;

/// Enough for a fetch from 70,000 partitions.
const MAX_FIELDS: usize = 1 << 19;
/// About what a field takes once it is decoded, and what it adds to the answer.
const FIELD_BYTES: usize = 128;

struct Counted {
    bytes: Bytes,
    fields_left: usize,
}

impl Buf for Counted {
    fn remaining(&self) -> usize {
        self.bytes.len().min(self.fields_left)
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes[..self.remaining()]
    }

    fn advance(&mut self, count: usize) {
        self.fields_left = self.fields_left.saturating_sub(1);
        self.bytes.advance(count);
    }
}

impl ByteBuf for Counted {
    fn peek_bytes(&mut self, range: Range<usize>) -> Bytes {
        self.bytes.peek_bytes(range)
    }

    fn get_bytes(&mut self, len: usize) -> Bytes {
        self.bytes.get_bytes(len)
    }

    fn try_get_bytes(&mut self, len: usize) -> Result<Bytes, NotEnoughBytesError> {
        self.bytes.try_get_bytes(len)
    }
}

/// Decodes the start of `bytes`, and moves past it. Also gives the memory that the message takes.
pub(super) fn decode<M: Decodable>(bytes: &mut Bytes, version: i16) -> Result<(M, usize), Fault> {
    let mut counted = Counted { bytes: std::mem::take(bytes), fields_left: MAX_FIELDS };
    let message = M::decode(&mut counted, version).map_err(|error| {
        Fault::Malformed(match counted.fields_left < counted.bytes.len() {
            true => format!("it has over {MAX_FIELDS} fields, or else: {error}"),
            false => error.to_string(),
        })
    })?;
    *bytes = counted.bytes;
    Ok((message, (MAX_FIELDS - counted.fields_left) * FIELD_BYTES))
}
