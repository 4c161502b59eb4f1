//! Committed offsets. Each is a key that belongs to its partition, and shows once it is durable.

mod ledger;

use std::{collections::BTreeMap, sync::Arc};

use kafka_protocol::ResponseError;
pub use ledger::{Committed, Entry, Ledger, Place};
use parking_lot::Mutex;
use prost::Message;
use stripelog_engine::{Commit, Error};
use stripelog_topics::{Topics, belongings};
use tokio::sync::RwLock;

use super::membership::Outcome;

const ITEM_PREFIX: &str = "offset/";
/// Idle consumers commit the same offsets every few seconds. That is written only this often.
const REWRITE_AFTER_S: u64 = 60 * 60;
const DELETIONS_PER_COMMIT: usize = 1000;

#[derive(Default)]
struct State {
    ledger: Ledger,
    /// Whether the topics have changed since the ledger was loaded. `None` until it has been.
    is_stale: Option<Box<dyn Fn() -> bool + Send>>,
    /// The memory that the commits under way will take.
    reserved_bytes: usize,
    writes: u64,
    /// A write may have reached the store and not the ledger, so no commit is known to be a repeat.
    is_in_doubt: bool,
}

#[derive(Clone)]
pub struct Offsets {
    topics: Topics,
    max_bytes: usize,
    state: Arc<Mutex<State>>,
    /// Commits share it. Deletions and loads, which are rare, have it alone.
    turn: Arc<RwLock<()>>,
}

impl Offsets {
    pub async fn open(topics: Topics, max_bytes: usize) -> Result<Self, Error> {
        let offsets = Self { topics, max_bytes, state: Arc::default(), turn: Arc::default() };
        match offsets.refresh().await {
            // The logs of such a store can still be read, and each fetch of offsets is refused.
            Ok(()) | Err(Error::KeysUnknown(_)) => Ok(offsets),
            Err(error) => Err(error),
        }
    }

    /// Reads them anew if the topics have changed: some may have gone with theirs, or been imported.
    pub async fn refresh(&self) -> Result<(), Error> {
        let is_current = || self.state.lock().is_stale.as_ref().is_some_and(|is_stale| !is_stale());
        if is_current() {
            return Ok(());
        }
        let _turn = self.turn.write().await;
        if is_current() {
            return Ok(());
        }
        // Listed first, so that a key is never paired with a log that was made after it.
        let (is_stale, topics) = (self.topics.has_changed(), self.topics.list());
        let keys = self.topics.store().keys(belongings::PREFIX).await?;
        let mut ledger = Ledger::default();
        for (key, value) in keys {
            let Some((topic, number, group)) = parse_key(&key) else { continue };
            let found = topics.binary_search_by(|it| it.name.as_str().cmp(topic)).ok();
            let Some(partition) = found.and_then(|it| topics[it].partitions.get(&number)) else {
                continue;
            };
            match Committed::decode(value) {
                Ok(committed) => {
                    let entry = Entry { committed, partition: partition.clone() };
                    ledger.set(group, (topic.to_owned(), number), entry, 0);
                }
                Err(_) => tracing::warn!(?key, "the key does not hold an offset, and is ignored"),
            }
        }
        let mut state = self.state.lock();
        state.ledger = ledger;
        state.is_stale = Some(Box::new(is_stale));
        Ok(())
    }

    /// The table of groups may be locked within this, but not around it.
    pub fn look<T>(&self, look: impl FnOnce(&Ledger) -> T) -> T {
        look(&self.state.lock().ledger)
    }

    /// They take over half of their memory.
    pub fn are_crowded(&self) -> bool {
        self.look(Ledger::memory_bytes) > self.max_bytes / 2
    }

    /// Commits all or none.
    pub async fn commit(&self, group: &str, mut entries: BTreeMap<Place, Entry>) -> Outcome<()> {
        let turn = self.turn.clone().read_owned().await;
        let (pending, write, growth) = {
            let mut state = self.state.lock();
            let State { ledger, is_in_doubt, .. } = &*state;
            entries.retain(|place, new| {
                *is_in_doubt || !ledger.get(group, place).is_some_and(|it| repeats(it, new))
            });
            if entries.is_empty() {
                return Ok(());
            }
            let growth: usize =
                entries.iter().map(|(place, it)| ledger.growth(group, place, it)).sum();
            if growth > 0 && ledger.memory_bytes() + state.reserved_bytes + growth > self.max_bytes
            {
                tracing::warn!(group, "offsets fill their memory; delete groups, or raise it");
                return Err(ResponseError::InvalidCommitOffsetSize);
            }
            state.reserved_bytes += growth;
            state.writes += 1;
            let put = |commit: Commit, (place, entry): (&Place, &Entry)| {
                let commit = commit.expect_log(&entry.partition.log);
                commit.put_key(key(group, place), entry.committed.encode_to_vec())
            };
            (entries.iter().fold(self.topics.store().commit(), put).submit(), state.writes, growth)
        };

        let (state, group) = (self.state.clone(), group.to_owned());
        to_the_end(async move {
            let (outcome, _turn) = (pending.await, turn);
            let mut state = state.lock();
            state.reserved_bytes -= growth;
            outcome.map_err(|error| state.note_failure(&error))?;
            entries.into_iter().for_each(|(place, it)| state.ledger.set(&group, place, it, write));
            Ok(())
        })
        .await
    }

    /// Deletes those of the group's offsets that `choose` picks, once no commit is under way.
    pub async fn delete(
        &self,
        group: &str,
        choose: impl FnOnce(&Ledger) -> Outcome<Vec<Place>>,
    ) -> Outcome<()> {
        let turn = self.turn.clone().write_owned().await;
        let (places, this, group) = (self.look(choose)?, self.clone(), group.to_owned());
        to_the_end(async move {
            let _turn = turn;
            for places in places.chunks(DELETIONS_PER_COMMIT) {
                let keys = places.iter().map(|place| key(&group, place));
                let outcome = keys.fold(this.topics.store().commit(), Commit::delete_key).await;
                let mut state = this.state.lock();
                outcome.map_err(|error| state.note_failure(&error))?;
                places.iter().for_each(|place| state.ledger.remove(&group, place));
            }
            Ok(())
        })
        .await
    }
}

impl State {
    fn note_failure(&mut self, error: &Error) -> ResponseError {
        tracing::warn!(%error, "offsets were not stored");
        self.is_in_doubt |= error.is_outcome_unknown();
        match error {
            Error::TooLarge { .. } | Error::Invalid(_) => ResponseError::InvalidCommitOffsetSize,
            // Clients try again after this one.
            _ => ResponseError::CoordinatorNotAvailable,
        }
    }
}

/// Runs `work` even if the client goes away, so that the ledger stays true to the store.
async fn to_the_end(work: impl Future<Output = Outcome<()>> + Send + 'static) -> Outcome<()> {
    tokio::spawn(work).await.unwrap_or(Err(ResponseError::CoordinatorNotAvailable))
}

fn repeats(old: &Committed, Entry { committed: new, .. }: &Entry) -> bool {
    (old.offset, old.leader_epoch, &old.metadata) == (new.offset, new.leader_epoch, &new.metadata)
        && new.committed_s.abs_diff(old.committed_s) < REWRITE_AFTER_S
}

fn key(group: &str, (topic, partition): &Place) -> String {
    belongings::of_partition(topic, *partition, &format!("{ITEM_PREFIX}{group}"))
}

fn parse_key(key: &[u8]) -> Option<(&str, u32, &str)> {
    let (topic, partition, item) = belongings::parse(str::from_utf8(key).ok()?)?;
    Some((topic, partition?, item.strip_prefix(ITEM_PREFIX)?))
}
