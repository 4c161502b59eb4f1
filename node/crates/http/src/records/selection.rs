//! Which records a client asks for.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Deserializer, de};
use stripelog_engine::{Error, Offset, TimeRange, Timestamp};
use stripelog_topics::{Partition, Topic, TopicError};

use super::outlet::Format;
use crate::{parts::Parts, refusal::Refusal};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Asked {
    partition: Option<u32>,
    #[serde(alias = "offset")]
    from: Option<u64>,
    last: Option<u64>,
    since: Option<String>,
    until: Option<String>,
    #[serde(alias = "limit")]
    count: Option<u64>,
    #[serde(default, deserialize_with = "switch")]
    follow: bool,
    #[serde(default)]
    pub(super) format: Format,
}

fn switch<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    match String::deserialize(deserializer)?.as_str() {
        "" | "1" | "true" => Ok(true),
        "0" | "false" => Ok(false),
        _ => Err(de::Error::custom("write true or false")),
    }
}

/// How far a partition has been read.
#[derive(Clone)]
pub(super) struct Place {
    pub partition: Arc<Partition>,
    /// `None` is the log's start, wherever that is by then.
    pub next: Option<Offset>,
}

pub(super) struct Selection {
    pub topic: String,
    pub places: BTreeMap<u32, Place>,
    pub times: TimeRange,
    /// How many more records.
    pub wanted: u64,
    pub follows: bool,
    is_whole_topic: bool,
}

fn find(node: &Parts, topic: &str) -> Result<Arc<Topic>, Refusal> {
    node.topics.get(topic).ok_or_else(|| Refusal::not_found(TopicError::Unknown(topic.to_owned())))
}

impl Selection {
    /// Checks all that can be checked before the status is sent.
    pub fn new(node: &Parts, topic: String, asked: &Asked) -> Result<Self, Refusal> {
        let (since, until) = node.times(asked.since.as_deref(), asked.until.as_deref())?;
        let found = find(node, &topic)?;
        let chosen =
            found.partitions.values().filter(|it| asked.partition.is_none_or(|n| n == it.number));
        let chosen: Vec<_> = chosen.collect();
        let width = found.width();
        if chosen.is_empty() {
            return Err(Refusal::not_found(format!(
                "{topic:?} has no such partition; its last is {}",
                width - 1
            )));
        } else if asked.from.is_some() && asked.last.is_some() {
            return Err(Refusal::bad("give `from` or `last`, not both"));
        } else if asked.from.is_some_and(|from| from > 0) && chosen.len() > 1 {
            return Err(Refusal::bad(format!(
                "{topic:?} has {width} partitions; say which `partition` the offset is in"
            )));
        }
        let places = chosen.into_iter().map(|partition| {
            let place =
                Place { next: first_offset(partition, asked)?, partition: partition.clone() };
            Ok((partition.number, place))
        });
        Ok(Self {
            places: places.collect::<Result<_, Error>>()?,
            topic,
            times: TimeRange {
                min: since.map_or(TimeRange::ALL.min, Timestamp),
                max: until.map_or(TimeRange::ALL.max, Timestamp),
            },
            wanted: asked.count.unwrap_or(u64::MAX),
            follows: asked.follow,
            is_whole_topic: asked.partition.is_none(),
        })
    }

    /// Takes in the partitions that have been added since.
    pub fn widen(&mut self, node: &Parts) -> Result<(), Refusal> {
        if self.is_whole_topic {
            for (number, partition) in &find(node, &self.topic)?.partitions {
                self.places
                    .entry(*number)
                    .or_insert_with(|| Place { partition: partition.clone(), next: None });
            }
        }
        Ok(())
    }
}

fn first_offset(partition: &Partition, asked: &Asked) -> Result<Option<Offset>, Error> {
    let std::ops::Range { start, end } = partition.watch.offsets()?;
    let log = || partition.log.name().to_owned();
    match (asked.from.map(Offset), asked.last) {
        (Some(offset), _) if offset < start => Err(Error::Trimmed { log: log(), offset, start }),
        (Some(offset), _) if offset > end => Err(Error::PastEnd { log: log(), offset, end }),
        (None, Some(last)) => Ok(Some(Offset(end.0.saturating_sub(last))).filter(|it| *it > start)),
        (from, _) => Ok(from),
    }
}
