//! How a topic treats its records. Retention is not here: the engine keeps it with each log.

use prost::Message;
use stripelog_engine::{Commit, Error, Result, Store};

use crate::belongings;

const ITEM: &str = "settings";

/// A topic's settings. One that nobody has chosen is off, until a way in gives it a default.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Settings {
    /// Whether the batches that the node makes are compressed with zstd.
    #[prost(bool, optional, tag = "1")]
    pub compress: Option<bool>,
    /// Whether its records can be searched.
    #[prost(bool, optional, tag = "2")]
    pub index: Option<bool>,
}

impl Settings {
    /// These, with `defaults` for those that are not chosen.
    pub fn or(self, defaults: Self) -> Self {
        Self { compress: self.compress.or(defaults.compress), index: self.index.or(defaults.index) }
    }

    /// Reads those of `topic`.
    pub async fn load(store: &Store, topic: &str) -> Result<Self> {
        let key = belongings::of_topic(topic, ITEM);
        Self::decode(store.key(&key).await?.unwrap_or_default()).map_err(|_| {
            Error::Invalid(format!("the key {key:?} does not hold a topic's settings; delete it"))
        })
    }

    /// Has `commit` make them those of `topic`.
    pub(crate) fn save(self, commit: Commit, topic: &str) -> Commit {
        commit.put_key(belongings::of_topic(topic, ITEM), self.encode_to_vec())
    }
}
