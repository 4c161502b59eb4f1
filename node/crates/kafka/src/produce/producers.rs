//! Stores each batch of an idempotent producer once, and in order.
//!
//! A producer's history on a partition is a key, which changes in the commit that appends its batch.
//! Batches are judged by a guess at that key, so that many can be in flight. Every verdict is then
//! a commit that expects the guess. If an earlier batch failed, or its outcome is unknown, the guess
//! may be wrong: the store then refuses, the key is read again, and the client tries again.

use std::{
    cmp::Reverse,
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use kafka_protocol::ResponseError;
use parking_lot::Mutex;
use prost::Message;
use stripelog_engine::{Error, Offset, Pending, Store};
use stripelog_records::kafka::{Accepted, Producer, producer_of};
use stripelog_topics::{Partition, Topics, belongings};

use super::sequence::{History, Stored};
use crate::refusal::{Refusal, Result};

const ITEM: &str = "producer/";
const KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);
const SWEEP_EVERY: Duration = Duration::from_secs(3600);
const DELETIONS_PER_COMMIT: usize = 1000;
const SEARCH_BYTES: usize = 1 << 20;

/// The number of a partition's log, and a producer's id.
type Pair = (u64, i64);

struct Guess {
    partition: Arc<Partition>,
    key: String,
    /// The key's value once the commits in flight are done.
    value: Option<Bytes>,
    is_doubtful: bool,
    /// The earliest batch that has failed since one succeeded.
    unwritten: Option<Producer>,
    used_millis: u64,
}

impl Guess {
    fn new(partition: Arc<Partition>, key: String, value: Option<Bytes>) -> Self {
        let used_millis = history_of(value.as_deref()).written_millis;
        Self { partition, key, value, is_doubtful: false, unwritten: None, used_millis }
    }

    fn note_unwritten(&mut self, batch: Producer) {
        let failed = self.unwritten.into_iter().chain([batch]);
        self.unwritten = failed.min_by_key(|it| (Reverse(it.epoch), it.sequence));
    }
}

struct Guesses {
    by_pair: HashMap<Pair, Guess>,
    swept_millis: u64,
}

pub(super) struct Producers {
    store: Store,
    max_states: usize,
    guesses: Mutex<Guesses>,
}

/// A verdict that the store has yet to confirm.
pub(super) struct Submitted {
    partition: Arc<Partition>,
    producer: Producer,
    verdict: Result<Option<Stored>>,
    commit: Pending<Vec<Offset>>,
}

pub(super) enum Placed {
    New(Offset),
    Earlier(Offset),
}

fn now_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

/// A value that somebody else put there is no history.
fn history_of(value: Option<&[u8]>) -> History {
    History::decode(value.unwrap_or_default()).unwrap_or_default()
}

impl Producers {
    pub async fn open(topics: &Topics, max_states: usize) -> Result<Self, Error> {
        let keys = match topics.store().keys(belongings::PREFIX).await {
            // Such a store takes no writes, and its logs can still be read.
            Err(Error::KeysUnknown(_)) => Vec::new(),
            keys => keys?,
        };
        let guesses = keys.into_iter().filter_map(|(key, value)| {
            let key = String::from_utf8(key.into()).ok()?;
            let (topic, number, item) = belongings::parse(&key)?;
            let id = item.strip_prefix(ITEM)?.parse().ok()?;
            let partition = topics.get(topic)?.partitions.get(&number?)?.clone();
            Some(((partition.log.number(), id), Guess::new(partition, key, Some(value))))
        });
        let guesses =
            Mutex::new(Guesses { by_pair: guesses.collect(), swept_millis: now_millis() });
        Ok(Self { store: topics.store().clone(), max_states, guesses })
    }

    /// Gives the batch its place in the order.
    pub async fn submit(
        &self,
        topic: &str,
        partition: Arc<Partition>,
        producer: Producer,
        batch: Accepted,
    ) -> Result<Submitted> {
        self.settle_doubt((partition.log.number(), producer.id)).await?;
        let not_before = partition.watch.offsets()?.end.0;

        // Held until the commit is submitted, so that guesses and commits have one order.
        let mut guesses = self.guesses.lock();
        let guess = self.guess(&mut guesses, topic, &partition, producer.id);
        let mut history = history_of(guess.value.as_deref());
        let verdict = history.judge(producer, batch.records, guess.unwritten);
        let mut commit = self.store.commit().expect_key(&guess.key, guess.value.as_deref());
        if matches!(verdict, Ok(None)) {
            let stored = Stored { sequence: producer.sequence, records: batch.records, not_before };
            history.add(producer.epoch, stored, guess.used_millis);
            let value = guess.value.insert(history.encode_to_vec().into());
            commit = commit.append(&partition.log, batch.entry).put_key(&guess.key, value);
        }
        Ok(Submitted { partition, producer, verdict, commit: commit.submit() })
    }

    /// Keeps the producer's later batches from overtaking one that was not fit to be submitted.
    pub fn note_refused(&self, topic: &str, partition: &Arc<Partition>, producer: Producer) {
        self.guess(&mut self.guesses.lock(), topic, partition, producer.id)
            .note_unwritten(producer);
    }

    fn guess<'a>(
        &self,
        guesses: &'a mut Guesses,
        topic: &str,
        partition: &Arc<Partition>,
        id: i64,
    ) -> &'a mut Guess {
        let now = now_millis();
        self.sweep(guesses, now);
        let guess = guesses.by_pair.entry((partition.log.number(), id)).or_insert_with(|| {
            let key = belongings::of_partition(topic, partition.number, &format!("{ITEM}{id}"));
            Guess::new(partition.clone(), key, None)
        });
        guess.used_millis = now;
        guess
    }

    async fn settle_doubt(&self, pair: Pair) -> Result<()> {
        let doubtful = |it: &Guess| it.is_doubtful.then(|| it.key.clone());
        let Some(key) = self.guesses.lock().by_pair.get(&pair).and_then(doubtful) else {
            return Ok(());
        };
        let value = self.store.key(key).await?;
        if let Some(guess) = self.guesses.lock().by_pair.get_mut(&pair).filter(|it| it.is_doubtful)
        {
            (guess.value, guess.is_doubtful) = (value, false);
        }
        Ok(())
    }

    /// Waits until the batch is durable, and gives its offset.
    pub async fn confirm(&self, submitted: Submitted) -> Result<Placed> {
        let Submitted { partition, producer, verdict, commit } = submitted;
        let committed = commit.await;
        let pair = (partition.log.number(), producer.id);
        if let Some(guess) = self.guesses.lock().by_pair.get_mut(&pair) {
            if committed.is_err() {
                guess.note_unwritten(producer);
                guess.is_doubtful = true;
            } else if verdict.is_ok() {
                guess.unwritten = None;
            }
        }
        match (committed?, verdict?) {
            (offsets, None) => Ok(Placed::New(offsets[0])),
            (_, Some(stored)) => find(&partition, producer, stored).await.map(Placed::Earlier),
        }
    }

    /// Forgets the histories that are too old, and past the limit, the tenth that is oldest.
    fn sweep(&self, guesses: &mut Guesses, now: u64) {
        let is_full = guesses.by_pair.len() > self.max_states;
        if !is_full && now.abs_diff(guesses.swept_millis) < SWEEP_EVERY.as_millis() as u64 {
            return;
        }
        guesses.swept_millis = now;
        let mut by_age: Vec<_> =
            guesses.by_pair.iter().map(|(&pair, it)| (it.used_millis, pair)).collect();
        by_age.sort_unstable();
        let expired =
            by_age.partition_point(|it| now.saturating_sub(it.0) > KEPT_FOR.as_millis() as u64);
        let surplus =
            if is_full { by_age.len() - self.max_states + self.max_states / 10 } else { 0 };
        for group in by_age[..expired.max(surplus)].chunks(DELETIONS_PER_COMMIT) {
            let gone = group.iter().filter_map(|(_, pair)| guesses.by_pair.remove(pair));
            // The key of a deleted partition went with it, and its name may be in use again.
            let gone = gone.filter(|it| it.partition.watch.offsets().is_ok());
            // If this fails, the keys are found at the next start, or when a guess proves wrong.
            drop(gone.fold(self.store.commit(), |commit, it| commit.delete_key(it.key)).submit());
        }
    }
}

/// The offset of a stored batch. Only what was in flight with it lies between it and `not_before`.
async fn find(partition: &Partition, producer: Producer, stored: Stored) -> Result<Offset> {
    let (mut from, end) = (Offset(stored.not_before), partition.watch.offsets()?.end);
    while from < end {
        let entries = match partition.log.read_once(from..end, SEARCH_BYTES).await {
            Err(Error::Trimmed { .. } | Error::Skipped { .. }) => break,
            entries => entries?,
        };
        if let Some(entry) = entries.iter().find(|it| producer_of(it) == Some(producer)) {
            return Ok(entry.offset);
        }
        from = entries.last().map_or(end, |entry| entry.end());
    }
    // Clients take this for success at an unknown offset.
    let message = "the batch was stored before, at offsets that have been trimmed since";
    Err(Refusal::new(ResponseError::DuplicateSequenceNumber, message))
}
