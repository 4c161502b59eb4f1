//! Writes a fetch's answer. The protocol's library would copy every batch twice.

use std::ops::Range;

use bytes::{BufMut, BytesMut};
use kafka_protocol::{ResponseError, messages::TopicName};
use stripelog_engine::Offset;
use uuid::Uuid;

use super::cursor::Piece;
use crate::wire::Answer;

const FLEXIBLE_FROM: i16 = 12;
const TOPIC_IDS_FROM: i16 = 13;

pub(super) struct TopicPart {
    pub name: TopicName,
    pub id: Uuid,
    /// How many of the partitions are this topic's.
    pub partitions: usize,
}

pub(super) struct PartitionPart {
    pub number: i32,
    pub offsets: Option<Range<Offset>>,
    pub error: Option<ResponseError>,
    pub pieces: Vec<Piece>,
}

#[derive(Default)]
pub(super) struct Fetched {
    pub throttle_millis: i32,
    pub error: Option<ResponseError>,
    pub topics: Vec<TopicPart>,
    pub partitions: Vec<PartitionPart>,
}

impl Fetched {
    pub fn encode(self, version: i16, answer: &mut Answer) {
        answer.tail.put_i32(self.throttle_millis);
        if version >= 7 {
            answer.tail.put_i16(self.error.map_or(0, |it| it.code()));
            // No session, which tells the client to name all its partitions each time.
            answer.tail.put_i32(0);
        }
        put_len(&mut answer.tail, self.topics.len(), version);
        let mut partitions = self.partitions.into_iter();
        for topic in self.topics {
            let out = &mut answer.tail;
            if version >= TOPIC_IDS_FROM {
                out.put_slice(topic.id.as_bytes());
            } else {
                match version {
                    FLEXIBLE_FROM.. => put_len(out, topic.name.len(), version),
                    _ => out.put_u16(topic.name.len() as u16),
                }
                out.put_slice(topic.name.as_bytes());
            }
            put_len(out, topic.partitions, version);
            partitions.by_ref().take(topic.partitions).for_each(|it| it.encode(version, answer));
            put_no_tags(&mut answer.tail, version);
        }
        put_no_tags(&mut answer.tail, version);
    }
}

impl PartitionPart {
    fn encode(self, version: i16, answer: &mut Answer) {
        let (start, end) = self.offsets.map_or((-1, -1), |it| (it.start.0 as i64, it.end.0 as i64));
        let out = &mut answer.tail;
        out.put_i32(self.number);
        out.put_i16(self.error.map_or(0, |it| it.code()));
        // The high watermark, and the last stable offset.
        out.put_i64(end);
        out.put_i64(end);
        if version >= 5 {
            out.put_i64(start);
        }
        // No aborted transactions, and no other replica to prefer.
        put_len(out, 0, version);
        if version >= 11 {
            out.put_i32(-1);
        }
        put_len(out, self.pieces.iter().map(|(batch, _)| batch.bytes()).sum(), version);
        for (batch, memory) in self.pieces {
            answer.tail.put_slice(&batch.prefix);
            answer.append(batch.rest);
            answer.memory.push(memory);
        }
        put_no_tags(&mut answer.tail, version);
    }
}

fn put_len(out: &mut BytesMut, len: usize, version: i16) {
    match version {
        FLEXIBLE_FROM.. => prost::encoding::encode_varint(len as u64 + 1, out),
        _ => out.put_u32(len as u32),
    }
}

fn put_no_tags(out: &mut BytesMut, version: i16) {
    if version >= FLEXIBLE_FROM {
        out.put_u8(0);
    }
}
