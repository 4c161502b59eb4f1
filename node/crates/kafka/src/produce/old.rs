//! Versions 0 to 2 of Produce, which the protocol's library has dropped. Their clients must still be
//! able to read why their records are refused.

use bytes::{BufMut, BytesMut};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};

use crate::{refusal::Fault, wire::Call};

/// It only put a transactional id in front.
pub(super) const FIRST_NEW_VERSION: i16 = 3;

pub(super) async fn decode(call: &mut Call) -> Result<ProduceRequest, Fault> {
    const NULL: &[u8] = &(-1i16).to_be_bytes();
    call.body = [NULL, &call.body].concat().into();
    call.decode_as(FIRST_NEW_VERSION).await
}

pub(super) fn encode(response: &ProduceResponse, version: i16, out: &mut BytesMut) {
    out.put_u32(response.responses.len() as u32);
    for topic in &response.responses {
        out.put_u16(topic.name.len() as u16);
        out.put_slice(topic.name.as_bytes());
        out.put_u32(topic.partition_responses.len() as u32);
        for partition in &topic.partition_responses {
            out.put_i32(partition.index);
            out.put_i16(partition.error_code);
            out.put_i64(partition.base_offset);
            if version >= 2 {
                out.put_i64(partition.log_append_time_ms);
            }
        }
    }
    if version >= 1 {
        out.put_i32(response.throttle_time_ms);
    }
}
