//! Fetch: gives consumers the entries of every format as batches, and waits for new ones.

mod read;

mod cursor;

mod encode;
mod gather;
mod shelf;

use std::{collections::HashSet, sync::Arc, time::Duration};

use encode::{Fetched, PartitionPart, TopicPart};
use gather::{Gathering, Share};
use kafka_protocol::{
    ResponseError,
    messages::{FetchRequest, TopicName, fetch_request::FetchTopic},
};
pub(crate) use shelf::Shelf;
use stripelog_access::{Gate, Principal, Right};
use stripelog_topics::{Partition, Topic};
use tokio::time::Instant;

use crate::{
    directory::{Directory, partition},
    metrics::Metrics,
    refusal::{Fault, Refusal, Result},
    wire::{Answer, Call},
};

/// Rights are checked, and a client that has vanished is noticed, only between fetches.
const MAX_WAIT: Duration = Duration::from_secs(30);

pub(crate) struct Fetch {
    pub directory: Arc<Directory>,
    pub gate: Gate,
    pub metrics: Metrics,
}

/// An answer without its batches, and where they are to come from.
#[derive(Default)]
struct Plan {
    fetched: Fetched,
    /// For each of the answer's topics.
    topics: Vec<Option<Arc<Topic>>>,
    shares: Vec<Share>,
}

fn size(bytes: i32) -> usize {
    bytes.try_into().unwrap_or(0)
}

impl Fetch {
    /// Also says how long the client must pause. It waits no longer once `gone` resolves.
    pub async fn answer(
        &self,
        mut call: Call,
        principal: &Principal,
        shelf: &mut Shelf,
        gone: impl Future<Output = ()>,
    ) -> Result<(Answer, Duration), Fault> {
        let mut answer = call.begin_answer()?;
        let FetchRequest { max_wait_ms, min_bytes, max_bytes, session_epoch, topics, .. } =
            call.decode().await?;
        if session_epoch > 0 {
            let error = Some(ResponseError::FetchSessionIdNotFound);
            Fetched { error, ..Fetched::default() }.encode(call.version, &mut answer);
            return Ok((answer, Duration::ZERO));
        }
        let Plan { mut fetched, topics, shares } = self.plan(topics, principal, shelf);
        let mut deadline = Instant::now();
        // An error is answered at once. So a fetch that waits is no larger than the node's topics.
        if shares.len() == fetched.partitions.len() && topics.iter().all(Option::is_some) {
            deadline += Duration::from_millis(size(max_wait_ms) as u64).min(MAX_WAIT);
            call.memory.shrink_to(0);
        }
        let (min_bytes, max_bytes) = (size(min_bytes), size(max_bytes));
        let gathering =
            Gathering { gate: &self.gate, shares, turn: shelf.next_turn(), min_bytes, max_bytes };
        let shares = gathering.run(deadline, gone).await;

        let mut bytes = vec![0; fetched.partitions.len()];
        shelf.put_back(shares.into_iter().map(|share| {
            let part = &mut fetched.partitions[share.place];
            part.offsets = share.cursor.partition.watch.offsets().ok();
            part.error = share.refusal.map(|refusal| self.count(&refusal));
            (part.pieces, bytes[share.place]) = (share.pieces, share.bytes as u64);
            share.cursor
        }));
        self.metrics.fetched_bytes.inc_by(bytes.iter().sum());
        let mut bytes = bytes.into_iter();
        let moved = topics.iter().zip(&fetched.topics).filter_map(|(topic, part)| {
            let bytes = bytes.by_ref().take(part.partitions).sum();
            Some((topic.as_ref()?.name.as_str(), bytes))
        });
        let pause = self.gate.charge(Some(principal), Right::Read, moved);
        fetched.throttle_millis = pause.as_millis().try_into().unwrap_or(i32::MAX);
        fetched.encode(call.version, &mut answer);
        Ok((answer, pause))
    }

    fn count(&self, refusal: &Refusal) -> ResponseError {
        self.metrics.refused(refusal);
        refusal.code
    }

    fn plan(&self, asked: Vec<FetchTopic>, principal: &Principal, shelf: &Shelf) -> Plan {
        let (mut plan, mut logs) = (Plan::default(), HashSet::new());
        for FetchTopic { topic: name, topic_id: id, partitions, .. } in asked {
            let topic = self.directory.find(principal, Some(Right::Read), &name, id);
            for asked in &partitions {
                let found = partition(&topic, asked.partition);
                let offsets = found.as_ref().ok().and_then(|it| it.watch.offsets().ok());
                let share = found.and_then(|found| {
                    let offset = check_offset(found, asked.fetch_offset)?;
                    if !logs.insert(found.log.number()) {
                        let message = "a fetch names a partition twice";
                        return Err(Refusal::new(ResponseError::InvalidRequest, message));
                    }
                    let mut cursor = shelf.take(found);
                    cursor.seek(offset);
                    let place = plan.fetched.partitions.len();
                    Ok(Share::new(place, cursor, size(asked.partition_max_bytes)))
                });
                let error = share.as_ref().err().map(|refusal| self.count(refusal));
                plan.shares.extend(share);
                let (number, pieces) = (asked.partition, Vec::new());
                plan.fetched.partitions.push(PartitionPart { number, offsets, error, pieces });
            }
            // A copy, so that the request's frame is not kept through the wait.
            let name = TopicName(name.as_str().to_owned().into());
            plan.fetched.topics.push(TopicPart { name, id, partitions: partitions.len() });
            plan.topics.push(topic.ok().filter(|_| !partitions.is_empty()));
        }
        plan
    }
}

fn check_offset(partition: &Partition, offset: i64) -> Result<u64> {
    let offsets = partition.watch.offsets()?;
    let within =
        u64::try_from(offset).ok().filter(|it| (offsets.start.0..=offsets.end.0).contains(it));
    within.ok_or_else(|| {
        let (log, start, end) = (partition.log.name(), offsets.start, offsets.end);
        let message = format!("{log:?} has offsets from {start} to {end}, and not {offset}");
        Refusal::new(ResponseError::OffsetOutOfRange, message)
    })
}
