//! Produce: checks batches, appends them in the order read, and answers once they are durable.

mod check;
mod ids;
mod old;
mod sequence;

mod producers;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
pub(crate) use ids::ProducerIds;
use kafka_protocol::{
    ResponseError,
    messages::{
        ProduceRequest, ProduceResponse,
        produce_response::{PartitionProduceResponse, TopicProduceResponse},
    },
};
use producers::{Placed, Producers, Submitted};
use stripelog_access::{Gate, Principal, Right};
use stripelog_engine::{Error, Offset, Pending};
use stripelog_records::kafka::{Accepted, BadBatch, Header, Producer};
use stripelog_topics::{Partition, Topic};
use tokio::task::JoinHandle;

use crate::{
    directory::{Directory, partition},
    metrics::Metrics,
    refusal::{Fault, Refusal, Result},
    wire::{Answer, Call},
};

/// Only so many errors come with a message, so that an answer fits in the memory of its request.
const MAX_EXPLAINED: usize = 16;

/// Gives the answer, unless the client wants none.
pub(crate) type Producing = JoinHandle<Result<Option<Answer>, Fault>>;

pub(crate) struct Produce {
    directory: Arc<Directory>,
    gate: Gate,
    producers: Producers,
    metrics: Metrics,
}

/// Where a batch goes, and what is known of it before it is checked.
struct Target {
    topic: Arc<Topic>,
    partition: Arc<Partition>,
    bytes: u64,
    producer: Option<Producer>,
}

enum Commit {
    Plain(Pending<Offset>),
    Idempotent(Submitted),
}

struct InFlight {
    target: Target,
    records: u32,
    commit: Commit,
}

impl Produce {
    pub async fn open(
        directory: Arc<Directory>,
        gate: Gate,
        max_producer_states: usize,
        metrics: Metrics,
    ) -> Result<Arc<Self>, Error> {
        let producers = Producers::open(&directory.topics, max_producer_states).await?;
        Ok(Arc::new(Self { directory, gate, producers, metrics }))
    }

    /// Gives the request's batches their places in the order. Also says how long the client must pause.
    pub async fn start(
        self: &Arc<Self>,
        mut call: Call,
        principal: &Principal,
    ) -> Result<(Producing, Duration), Fault> {
        let began = Instant::now();
        let request = match call.version {
            old::FIRST_NEW_VERSION.. => call.decode().await?,
            _ => old::decode(&mut call).await?,
        };
        let is_answered = request.acks != 0;
        let (mut response, targets, batches) = self.route(request, principal);
        let moved = targets.chunk_by(is_same_topic).filter_map(|run| {
            let bytes = run.iter().flatten().map(|it| it.bytes).sum();
            Some((run[0].as_ref().ok()?.topic.name.as_str(), bytes))
        });
        let pause = self.gate.charge(Some(principal), Right::Write, moved);
        response.throttle_time_ms = pause.as_millis().try_into().unwrap_or(i32::MAX);

        let checked = check::check(batches, &mut call.memory).await;
        let checked = checked.map_err(|it| Fault::Internal(it.message.to_string()))?;
        let mut in_flight = Vec::with_capacity(targets.len());
        for (target, batch) in targets.into_iter().zip(checked) {
            in_flight.push(async { self.submit(target?, batch).await }.await);
        }
        // A task of its own, so that memory and failures do not wait for the client to read.
        let this = self.clone();
        let producing = tokio::spawn(async move {
            let refusal = this.finish(in_flight, &mut response).await;
            this.metrics.produced_in(began.elapsed());
            match refusal {
                _ if is_answered => encode(&call, &response).map(|it| Some(call.hand_over(it))),
                None => Ok(None),
                // Only the end of its connection makes such a client look at the metadata again.
                Some(refusal) => Err(Fault::Unacknowledged(refusal.message)),
            }
        });
        Ok((producing, pause))
    }

    /// The answer without its outcomes, and for each of its partitions, the target and the batch.
    fn route(
        &self,
        request: ProduceRequest,
        principal: &Principal,
    ) -> (ProduceResponse, Vec<Result<Target>>, Vec<Bytes>) {
        let (mut response, mut targets, mut batches) =
            <(ProduceResponse, Vec<_>, Vec<_>)>::default();
        for asked in request.topic_data {
            let topic = if request.transactional_id.as_ref().is_some_and(|id| !id.is_empty()) {
                Err(BadBatch::Transactional.into())
            } else if !(-1..=1).contains(&request.acks) {
                Err(Refusal::new(ResponseError::InvalidRequiredAcks, "acks must be 0, 1 or all"))
            } else {
                self.directory.find(principal, Some(Right::Write), &asked.name, asked.topic_id)
            };
            let mut answer = TopicProduceResponse::default();
            (answer.name, answer.topic_id) = (asked.name, asked.topic_id);
            for data in asked.partition_data {
                let batch = data.records.unwrap_or_default();
                let target = partition(&topic, data.index).and_then(|partition| {
                    let (partition, bytes) = (partition.clone(), batch.len() as u64);
                    let producer = Header::of(&batch).ok().and_then(|header| header.producer);
                    Ok(Target { topic: topic.clone()?, partition, bytes, producer })
                });
                batches.push(if target.is_ok() { batch } else { Bytes::new() });
                targets.push(target);
                let partition = PartitionProduceResponse::default().with_index(data.index);
                answer.partition_responses.push(partition);
            }
            response.responses.push(answer);
        }
        (response, targets, batches)
    }

    async fn submit(&self, target: Target, batch: Result<Accepted, BadBatch>) -> Result<InFlight> {
        let Target { topic, partition, producer, .. } = &target;
        if let (Some(producer), Err(_)) = (*producer, &batch) {
            self.producers.note_refused(&topic.name, partition, producer);
        }
        let batch = batch?;
        let records = batch.records;
        let commit = match *producer {
            None => Commit::Plain(partition.log.append(batch.entry)),
            Some(producer) => Commit::Idempotent(
                self.producers.submit(&topic.name, partition.clone(), producer, batch).await?,
            ),
        };
        Ok(InFlight { target, records, commit })
    }

    /// Fills in the outcomes, and gives one of the refusals.
    async fn finish(
        &self,
        in_flight: Vec<Result<InFlight>>,
        response: &mut ProduceResponse,
    ) -> Option<Refusal> {
        let (mut last_refusal, mut explained) = (None, 0..MAX_EXPLAINED);
        let mut in_flight = in_flight.into_iter();
        for topic in &mut response.responses {
            for (answer, batch) in topic.partition_responses.iter_mut().zip(&mut in_flight) {
                if let Err(refusal) = self.confirm(batch, answer).await {
                    self.metrics.refused(&refusal);
                    (answer.error_code, answer.base_offset) = (refusal.code.code(), -1);
                    answer.error_message = explained.next().map(|_| refusal.message.clone());
                    last_refusal = Some(refusal);
                }
            }
        }
        last_refusal
    }

    async fn confirm(
        &self,
        batch: Result<InFlight>,
        answer: &mut PartitionProduceResponse,
    ) -> Result<()> {
        let InFlight { target, records, commit } = batch?;
        answer.log_start_offset =
            target.partition.watch.offsets().map_or(-1, |it| it.start.0 as i64);
        let placed = match commit {
            Commit::Plain(append) => Placed::New(append.await?),
            Commit::Idempotent(submitted) => self.producers.confirm(submitted).await?,
        };
        let offset = match placed {
            Placed::New(offset) => {
                self.metrics.produced_bytes.inc_by(target.bytes);
                self.metrics.produced_records.inc_by(records.into());
                offset
            }
            Placed::Earlier(offset) => {
                self.metrics.resent_batches.inc();
                offset
            }
        };
        answer.base_offset = offset.0 as i64;
        Ok(())
    }
}

fn is_same_topic(one: &Result<Target>, other: &Result<Target>) -> bool {
    matches!((one, other), (Ok(one), Ok(other)) if Arc::ptr_eq(&one.topic, &other.topic))
}

fn encode(call: &Call, response: &ProduceResponse) -> Result<Answer, Fault> {
    if call.version >= old::FIRST_NEW_VERSION {
        return call.answer(response);
    }
    let mut answer = call.begin_answer()?;
    old::encode(response, call.version, &mut answer.tail);
    Ok(answer)
}
