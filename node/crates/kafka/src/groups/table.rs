//! All groups that have or had members: their share of memory, and the key that each is stored in.

use std::{collections::BTreeMap, time::Duration};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use kafka_protocol::ResponseError;
use prost::Message;
use stripelog_engine::{Error, Pending, Store, limits::MAX_VALUE_BYTES};

use super::{
    clock::Now,
    membership::{Group, Outcome, Snapshot, State},
    options::GroupOptions,
};

const KEY_PREFIX: &str = "stripelog/group/";
/// What a group takes in memory beside its id and its members, roughly.
const GROUP_BYTES: usize = 1024;

/// Resolves once a write has ended, in whatever way.
pub type Written = Shared<BoxFuture<'static, ()>>;

struct Slot {
    group: Group,
    bytes: usize,
    emptied_s: u64,
    written: Option<Written>,
}

pub struct Table {
    store: Store,
    initial_delay: Duration,
    slots: BTreeMap<String, Slot>,
    bytes: usize,
    max_bytes: usize,
}

impl Table {
    pub async fn load(store: Store, options: &GroupOptions, now: Now) -> Result<Self, Error> {
        let keys = match store.keys(KEY_PREFIX).await {
            Err(Error::KeysUnknown(_)) => Vec::new(),
            keys => keys?,
        };
        let (initial_delay, max_bytes) = (options.initial_delay, options.memory_bytes / 2);
        let mut table = Self { store, initial_delay, slots: BTreeMap::new(), bytes: 0, max_bytes };
        for (key, value) in keys {
            match (str::from_utf8(&key[KEY_PREFIX.len()..]), Snapshot::decode(value)) {
                (Ok(id), Ok(snapshot)) => table.insert(id, snapshot, now),
                _ => tracing::warn!(?key, "the key does not hold a group, and is ignored"),
            }
        }
        Ok(table)
    }

    fn insert(&mut self, id: &str, snapshot: Snapshot, now: Now) {
        let emptied_s = snapshot.emptied_s.unwrap_or(now.unix_s);
        let group = Group::new(snapshot, self.initial_delay, now.instant);
        self.slots.insert(id.to_owned(), Slot { group, bytes: 0, emptied_s, written: None });
        self.settle(id, now);
    }

    pub fn get(&self, id: &str) -> Option<&Group> {
        self.slots.get(id).map(|slot| &slot.group)
    }

    /// For what changes nothing but a member's session.
    pub fn get_mut(&mut self, id: &str) -> Option<&mut Group> {
        self.slots.get_mut(id).map(|slot| &mut slot.group)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Group)> {
        self.slots.iter().map(|(id, slot)| (id.as_str(), &slot.group))
    }

    /// When the group lost its last member: now if it has members, and long ago if it never had.
    pub fn active_s(&self, id: &str, now: Now) -> u64 {
        let active = |it: &Slot| if it.group.is_vacant() { it.emptied_s } else { now.unix_s };
        self.slots.get(id).map_or(0, active)
    }

    /// The groups take over half of their memory.
    pub fn is_crowded(&self) -> bool {
        self.bytes > self.max_bytes / 2
    }

    /// Makes the group if there is none.
    pub fn ensure(&mut self, id: &str, now: Now) -> Outcome<()> {
        if !self.slots.contains_key(id) {
            if self.bytes + GROUP_BYTES + id.len() > self.max_bytes {
                tracing::warn!(group = id, "groups fill their memory; delete some, or raise it");
                return Err(ResponseError::GroupMaxSizeReached);
            }
            self.insert(id, Snapshot::default(), now);
        }
        Ok(())
    }

    /// Changes a group, which is told how many bytes it may grow by, and stores it.
    pub fn change<T>(
        &mut self,
        id: &str,
        now: Now,
        change: impl FnOnce(&mut Group, usize) -> Outcome<T>,
    ) -> Outcome<T> {
        let room = self.max_bytes.saturating_sub(self.bytes);
        let outcome = change(self.get_mut(id).ok_or(ResponseError::UnknownMemberId)?, room);
        self.settle(id, now);
        outcome
    }

    pub fn tick(&mut self, now: Now) {
        let slots = self.slots.iter_mut();
        let changed = slots.filter_map(|(id, it)| it.group.tick(now.instant).then(|| id.clone()));
        Vec::from_iter(changed).iter().for_each(|id| self.settle(id, now));
    }

    /// The group as of `now`, without the members whose time has run out since the last tick.
    pub fn current(&mut self, id: &str, now: Now) -> Option<&Group> {
        if self.get_mut(id)?.tick(now.instant) {
            self.settle(id, now);
        }
        self.get(id)
    }

    /// Counts a group's memory anew, and stores it if need be.
    fn settle(&mut self, id: &str, now: Now) {
        let Some(slot) = self.slots.get_mut(id) else { return };
        let bytes = GROUP_BYTES + id.len() + slot.group.memory_bytes();
        self.bytes = self.bytes - slot.bytes + bytes;
        slot.bytes = bytes;

        let Some(mut snapshot) = slot.group.take_snapshot(MAX_VALUE_BYTES) else { return };
        let (state, members) = (slot.group.state(), slot.group.size());
        if matches!(state, State::Empty | State::Stable) {
            tracing::info!(group = id, generation = snapshot.generation, members, "rebalanced");
        }
        if state == State::Empty {
            slot.emptied_s = now.unix_s;
            snapshot.emptied_s = Some(now.unix_s);
        }
        slot.written = Some(written(self.store.put_key(key(id), snapshot.encode_to_vec())));
    }

    /// The latest write of the group.
    pub fn written(&self, id: &str) -> Option<Written> {
        self.slots.get(id)?.written.clone()
    }

    /// Forgets the group, unless it has members.
    pub fn remove(&mut self, id: &str) -> Option<Pending<()>> {
        self.get(id).filter(|group| group.state() == State::Empty)?;
        self.bytes -= self.slots.remove(id)?.bytes;
        Some(self.store.delete_key(key(id)))
    }
}

fn key(id: &str) -> String {
    format!("{KEY_PREFIX}{id}")
}

/// A failure is only logged: consumers can go on reading from a store that takes no writes.
fn written(write: Pending<()>) -> Written {
    let report = |error| tracing::warn!(%error, "the members of a group were not stored");
    write.map(move |outcome| outcome.unwrap_or_else(report)).boxed().shared()
}
