//! A topic's configuration under Kafka's names, and where each part of it is kept.

use std::{collections::BTreeMap, time::Duration};

use futures_util::future::try_join_all;
use kafka_protocol::ResponseError;
use prost::Message;
use stripelog_engine::{Retention, Store};
use stripelog_topics::{Settings, Topic, Topics, belongings};

use crate::refusal::{Refusal, Result};

const ITEM: &str = "kafka-configs";
const MAX_VALUE_BYTES: usize = 256;

const RETENTION_MS: &str = "retention.ms";
const RETENTION_BYTES: &str = "retention.bytes";
const COMPRESS: &str = "stripelog.compress";
const INDEX: &str = "stripelog.index";

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Flag,
    /// -1 or more.
    Number,
    Text,
    OneOf(&'static [&'static str]),
}

/// Each name, its kind, and its default. One without a default is listed only while it is set. All but
/// the first four are only kept and shown, so that tools which set them work.
const KNOWN: &[(&str, Kind, Option<&str>)] = &[
    (RETENTION_MS, Kind::Number, Some("-1")),
    (RETENTION_BYTES, Kind::Number, Some("-1")),
    (COMPRESS, Kind::Flag, Some("false")),
    (INDEX, Kind::Flag, Some("false")),
    ("cleanup.policy", Kind::OneOf(&["delete"]), Some("delete")),
    ("message.timestamp.type", Kind::OneOf(&["CreateTime"]), Some("CreateTime")),
    (
        "compression.type",
        Kind::OneOf(&["producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"]),
        Some("producer"),
    ),
    ("min.insync.replicas", Kind::Number, Some("1")),
    ("delete.retention.ms", Kind::Number, None),
    ("file.delete.delay.ms", Kind::Number, None),
    ("flush.messages", Kind::Number, None),
    ("flush.ms", Kind::Number, None),
    ("index.interval.bytes", Kind::Number, None),
    ("max.compaction.lag.ms", Kind::Number, None),
    ("max.message.bytes", Kind::Number, None),
    ("message.downconversion.enable", Kind::Flag, None),
    ("message.format.version", Kind::Text, None),
    ("message.timestamp.after.max.ms", Kind::Number, None),
    ("message.timestamp.before.max.ms", Kind::Number, None),
    ("message.timestamp.difference.max.ms", Kind::Number, None),
    ("min.cleanable.dirty.ratio", Kind::Text, None),
    ("min.compaction.lag.ms", Kind::Number, None),
    ("preallocate", Kind::Flag, None),
    ("segment.bytes", Kind::Number, None),
    ("segment.index.bytes", Kind::Number, None),
    ("segment.jitter.ms", Kind::Number, None),
    ("segment.ms", Kind::Number, None),
    ("unclean.leader.election.enable", Kind::Flag, None),
];

/// The values that have no effect.
#[derive(Clone, PartialEq, Message)]
struct Kept {
    #[prost(btree_map = "string, string", tag = "1")]
    values: BTreeMap<String, String>,
}

impl Kept {
    async fn load(store: &Store, topic: &Topic) -> Result<Self> {
        let value = store.key(belongings::of_topic(&topic.name, ITEM)).await?;
        Ok(Self::decode(value.unwrap_or_default()).unwrap_or_default())
    }
}

pub(super) struct Value {
    pub name: &'static str,
    pub kind: Kind,
    pub text: String,
    pub is_default: bool,
}

pub(super) async fn describe(store: &Store, topic: &Topic) -> Result<Vec<Value>> {
    let mut chosen = Kept::load(store, topic).await?.values;
    let Retention { age, bytes } = match topic.partitions.values().next() {
        Some(first) => first.log.info().await?.retention,
        None => Retention::default(),
    };
    let effective = [
        (RETENTION_MS, age.map(|it| it.as_millis().to_string())),
        (RETENTION_BYTES, bytes.map(|it| it.to_string())),
        (COMPRESS, topic.settings.compress.map(|it| it.to_string())),
        (INDEX, topic.settings.index.map(|it| it.to_string())),
    ];
    chosen.extend(effective.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text?))));
    let values = KNOWN.iter().filter_map(|&(name, kind, default)| {
        let is_default = !chosen.contains_key(name);
        let text = chosen.remove(name).or(default.map(str::to_owned))?;
        Some(Value { name, kind, text, is_default })
    });
    Ok(values.collect())
}

/// Checked changes to a topic's configuration. `None` brings back the default.
#[derive(Default)]
pub(super) struct Changes(BTreeMap<&'static str, Option<String>>);

impl Changes {
    /// Brings back every default, but for the settings that other ways in choose.
    pub fn resetting() -> Self {
        let names = KNOWN.iter().map(|it| it.0).filter(|name| ![COMPRESS, INDEX].contains(name));
        Self(names.map(|name| (name, None)).collect())
    }

    pub fn set(&mut self, name: &str, text: Option<&str>) -> Result<()> {
        let invalid = |message: String| Refusal::new(ResponseError::InvalidConfig, message);
        let known = KNOWN.iter().find(|it| it.0 == name);
        let &(name, kind, _) = known.ok_or_else(|| invalid(format!("topics have no {name:?}")))?;
        let check = |text: &str| match kind {
            Kind::Flag => (text.to_lowercase().parse::<bool>().map(|it| it.to_string()))
                .map_err(|_| format!("{name} must be true or false")),
            Kind::Number => match text.parse::<i64>() {
                Ok(number @ -1..) => Ok(number.to_string()),
                _ => Err(format!("{name} must be a whole number, or -1 for no limit")),
            },
            Kind::Text if text.len() > MAX_VALUE_BYTES => Err(format!("{name} is too long")),
            Kind::OneOf(_) if text.contains("compact") => {
                Err("compacted topics are not supported; use cleanup.policy=delete".to_owned())
            }
            Kind::OneOf(allowed) if !allowed.contains(&text) => {
                Err(format!("{name} must be {}", allowed.join(" or ")))
            }
            Kind::Text | Kind::OneOf(_) => Ok(text.to_owned()),
        };
        self.0.insert(name, text.map(str::trim).map(check).transpose().map_err(invalid)?);
        Ok(())
    }

    pub async fn apply(mut self, topics: &Topics, topic: &Topic) -> Result<()> {
        let mut flag = |name| self.0.remove(name).map(|text| text.is_some_and(|it| it == "true"));
        let settings = Settings { compress: flag(COMPRESS), index: flag(INDEX) };
        let mut limit = |name| self.0.remove(name).map(|text| text?.parse::<u64>().ok());
        let (millis, bytes) = (limit(RETENTION_MS), limit(RETENTION_BYTES));

        let (store, partitions) = (topics.store(), topic.partitions.values());
        let mut commit = store.commit();
        if millis.is_some() || bytes.is_some() {
            let infos = try_join_all(partitions.clone().map(|it| it.log.info())).await?;
            for (partition, old) in partitions.zip(infos.iter().map(|it| it.retention)) {
                let age = millis.map_or(old.age, |it| it.map(Duration::from_millis));
                commit = commit
                    .retain(&partition.log, Retention { age, bytes: bytes.unwrap_or(old.bytes) });
            }
        }
        let mut kept = Kept::load(store, topic).await?;
        for (name, text) in self.0 {
            kept.values.remove(name);
            kept.values.extend(text.map(|text| (name.to_owned(), text)));
        }
        let key = belongings::of_topic(&topic.name, ITEM);
        match kept.values.is_empty() {
            true => commit.delete_key(key).await?,
            false => commit.put_key(key, kept.encode_to_vec()).await?,
        };
        if settings != Settings::default() {
            topics.configure(&topic.name, settings).await?;
        }
        Ok(())
    }
}
