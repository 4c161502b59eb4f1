//! Finds offsets: a partition's first and last, and those of times.

use futures_util::{StreamExt, stream};
use kafka_protocol::{
    ResponseError,
    messages::{
        ListOffsetsRequest, ListOffsetsResponse, OffsetForLeaderEpochRequest,
        OffsetForLeaderEpochResponse,
        list_offsets_request::ListOffsetsPartition,
        list_offsets_response::{ListOffsetsPartitionResponse, ListOffsetsTopicResponse},
        offset_for_leader_epoch_response::{EpochEndOffset, OffsetForLeaderTopicResult},
    },
};
use stripelog_access::{Gate, Principal, Right};
use stripelog_engine::{Error, Offset, TimeRange, Timestamp};
use stripelog_records::{for_each, kafka::millis};
use stripelog_topics::Partition;

use crate::{
    aside::aside,
    directory::{Directory, LEADER_EPOCH, partition},
    refusal::{Refusal, Result},
};

const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
const LATEST_TIME: i64 = -3;
const EARLIEST_LOCAL: i64 = -4;
const LATEST_TIERED: i64 = -5;
const NO_TIME: i64 = -1;

const SEEKS_AT_ONCE: usize = 16;
/// What a seek reserves for the entries that it reads and inflates.
const SEEK_BYTES: usize = 4 << 20;

struct Found {
    offset: u64,
    millis: i64,
}

pub(crate) async fn list(
    directory: &Directory,
    gate: &Gate,
    request: ListOffsetsRequest,
    version: i16,
    principal: &Principal,
) -> ListOffsetsResponse {
    let mut response = ListOffsetsResponse::default();
    for asked in request.topics {
        let topic = &directory.named(principal, None, &asked.name);
        let may_read = principal.may(Right::Read, &asked.name);
        let answers =
            stream::iter(asked.partitions).map(|asked: ListOffsetsPartition| async move {
                let (number, time) = (asked.partition_index, asked.timestamp);
                let found = async { find(partition(topic, number)?, time, may_read, gate).await };
                let answer = ListOffsetsPartitionResponse::default().with_partition_index(number);
                match found.await {
                    Ok(None) => answer,
                    Ok(Some(Found { offset, millis })) => answer
                        .with_offset(offset as i64)
                        .with_timestamp(millis)
                        .with_leader_epoch(if version >= 4 { LEADER_EPOCH } else { -1 }),
                    Err(refusal) => answer.with_error_code(refusal.code.code()),
                }
            });
        let partitions = answers.buffered(SEEKS_AT_ONCE).collect().await;
        let answer = ListOffsetsTopicResponse::default().with_name(asked.name);
        response.topics.push(answer.with_partitions(partitions));
    }
    response
}

async fn find(
    partition: &Partition,
    time: i64,
    may_read: bool,
    gate: &Gate,
) -> Result<Option<Found>> {
    let offsets = partition.watch.offsets()?;
    let untimed = |offset: Offset| Ok(Some(Found { offset: offset.0, millis: NO_TIME }));
    match time {
        LATEST => return untimed(offsets.end),
        EARLIEST | EARLIEST_LOCAL => return untimed(offsets.start),
        LATEST_TIERED => return Ok(None),
        LATEST_TIME | 0.. if may_read => {}
        LATEST_TIME | 0.. => {
            let message = "seeking by time takes the read right";
            return Err(Refusal::new(ResponseError::TopicAuthorizationFailed, message));
        }
        _ => return Err(Refusal::new(ResponseError::UnsupportedVersion, "no such kind of offset")),
    }
    let _memory = gate.reserve(SEEK_BYTES).await;
    match time {
        LATEST_TIME => latest(partition).await,
        _ => first_since(partition, Offset(0), time).await,
    }
}

/// The first record from `from` on whose time is `since` or later.
async fn first_since(partition: &Partition, mut from: Offset, since: i64) -> Result<Option<Found>> {
    let times = TimeRange { min: Timestamp(since.saturating_mul(1000)), ..TimeRange::ALL };
    loop {
        from = from.max(partition.watch.offsets()?.start);
        let entry = match partition.log.read(from..).times(times).next().await {
            Err(Error::Trimmed { .. }) => continue,
            Err(Error::Skipped { offsets, .. }) => {
                from = offsets.end;
                continue;
            }
            read => read?,
        };
        let Some(entry) = entry else { return Ok(None) };
        let offsets = from.max(entry.offset).0..entry.end().0;
        from = entry.end();
        let found = aside(move || {
            let mut found = None;
            let walked = for_each(&entry, offsets, |record| {
                if record.time >= times.min {
                    found.get_or_insert(Found {
                        offset: record.offset,
                        millis: millis(record.time),
                    });
                }
            });
            walked.map(|()| found)
        });
        // The entry's late records may all have been trimmed.
        if let Some(found) = found.await?? {
            return Ok(Some(found));
        }
    }
}

/// The first record with the latest time.
async fn latest(partition: &Partition) -> Result<Option<Found>> {
    let segments = partition.log.segments().await?;
    let Some(high) = segments.iter().map(|it| millis(it.times.max)).max() else { return Ok(None) };
    if let Some(found) = first_since(partition, Offset(0), high).await? {
        return Ok(Some(found));
    }
    // That time belongs to a trimmed record. Each step halves the times that are left to try.
    let lowest = segments.iter().map(|it| millis(it.times.min)).min().unwrap_or(high);
    let (mut untried, mut best) = (lowest..high, None::<Found>);
    while !untried.is_empty() {
        let middle = untried.start.midpoint(untried.end).min(untried.end - 1);
        let from = best.as_ref().map_or(0, |best| best.offset);
        match first_since(partition, Offset(from), middle).await? {
            Some(found) => (untried.start, best) = (found.millis + 1, Some(found)),
            None => untried.end = middle,
        }
    }
    Ok(best)
}

/// Answers OffsetForLeaderEpoch. There is one epoch, and it lasts until the log's end.
pub(crate) fn of_epochs(
    directory: &Directory,
    request: OffsetForLeaderEpochRequest,
    principal: &Principal,
) -> OffsetForLeaderEpochResponse {
    let topics = request.topics.into_iter().map(|asked| {
        let topic = directory.named(principal, None, &asked.topic);
        let partitions = asked.partitions.iter().map(|asked| {
            let answer = EpochEndOffset::default().with_partition(asked.partition);
            match partition(&topic, asked.partition).and_then(|it| Ok(it.watch.offsets()?.end)) {
                Ok(end) => answer.with_leader_epoch(LEADER_EPOCH).with_end_offset(end.0 as i64),
                Err(refusal) => answer.with_error_code(refusal.code.code()),
            }
        });
        let answer = OffsetForLeaderTopicResult::default().with_partitions(partitions.collect());
        answer.with_topic(asked.topic)
    });
    OffsetForLeaderEpochResponse::default().with_topics(topics.collect())
}
