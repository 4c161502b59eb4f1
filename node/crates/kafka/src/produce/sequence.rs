//! What is kept of one idempotent producer on one partition, and what that makes of its next batch.

use kafka_protocol::ResponseError;
use prost::Message;
use stripelog_records::kafka::Producer;

use crate::refusal::{Refusal, Result};

/// Clients keep at most this many batches of a partition in flight.
const WINDOW: usize = 5;

/// A batch that was stored.
#[derive(Clone, Copy, PartialEq, Message)]
pub(super) struct Stored {
    #[prost(int32, tag = "1")]
    pub sequence: i32,
    #[prost(uint32, tag = "2")]
    pub records: u32,
    /// Where the log ended when the batch was submitted. Its own offset is not known until the commit
    /// has its place, which is too late to be part of it.
    #[prost(uint64, tag = "3")]
    pub not_before: u64,
}

/// The value of a producer's key.
#[derive(Clone, PartialEq, Message)]
pub(super) struct History {
    #[prost(int32, tag = "1")]
    epoch: i32,
    /// Oldest first.
    #[prost(message, repeated, tag = "2")]
    recent: Vec<Stored>,
    #[prost(uint64, tag = "3")]
    pub written_millis: u64,
}

impl History {
    /// The stored batch that this one repeats, or `None` if it is the next.
    ///
    /// A producer without a history can start anywhere, since its history may have expired. But not
    /// past `unwritten`, a batch of its own that failed.
    pub fn judge(
        &self,
        Producer { epoch, sequence, .. }: Producer,
        records: u32,
        unwritten: Option<Producer>,
    ) -> Result<Option<Stored>> {
        let expected = match self.recent.last() {
            None => match unwritten {
                Some(it) if it.epoch == epoch && it.sequence < sequence => it.sequence,
                _ => sequence,
            },
            Some(_) if i32::from(epoch) < self.epoch => {
                let message = format!("the producer has moved on to epoch {}", self.epoch);
                return Err(Refusal::new(ResponseError::InvalidProducerEpoch, message));
            }
            Some(_) if i32::from(epoch) > self.epoch => 0,
            Some(last) => {
                let is_same = |it: &&Stored| (it.sequence, it.records) == (sequence, records);
                if let Some(stored) = self.recent.iter().find(is_same) {
                    return Ok(Some(*stored));
                }
                last.sequence.wrapping_add_unsigned(last.records) & i32::MAX
            }
        };
        if sequence == expected {
            return Ok(None);
        }
        let message = format!("the producer's next sequence number is {expected}, not {sequence}");
        Err(Refusal::new(ResponseError::OutOfOrderSequenceNumber, message))
    }

    pub fn add(&mut self, epoch: i16, stored: Stored, now_millis: u64) {
        if std::mem::replace(&mut self.epoch, epoch.into()) != self.epoch {
            self.recent.clear();
        }
        self.recent.push(stored);
        self.recent.drain(..self.recent.len().saturating_sub(WINDOW));
        self.written_millis = now_millis;
    }
}
