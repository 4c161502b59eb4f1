//! The keys and blobs that belong to a topic or a partition. They are deleted with it, so that a log
//! made again under an old name inherits nothing.

use std::collections::HashMap;

use stripelog_engine::{Error, Result, Store};

use crate::LogName;

/// What the names of all belongings start with.
pub const PREFIX: &str = "stripelog/topic/";
const DELETIONS_PER_COMMIT: usize = 1000;

/// The name of a topic's key or blob. `item` does not start with a digit.
pub fn of_topic(topic: &str, item: &str) -> String {
    format!("{PREFIX}{topic}/{item}")
}

/// The name of a partition's key or blob.
pub fn of_partition(topic: &str, partition: u32, item: &str) -> String {
    format!("{PREFIX}{topic}/{partition}/{item}")
}

/// The topic, the partition if it belongs to one, and the item that a name is made of.
pub fn parse(name: &str) -> Option<(&str, Option<u32>, &str)> {
    let (topic, rest) = name.strip_prefix(PREFIX)?.split_once('/')?;
    let numbered = rest.split_once('/').and_then(|(n, item)| Some((n.parse().ok()?, item)));
    Some(numbered.map_or((topic, None, rest), |(number, item)| (topic, Some(number), item)))
}

/// Deletes those of `topic`, or of any topic, whose owner is gone. Call it after deleting a log, and
/// before making one, in case a crash came in between.
pub async fn sweep(store: &Store, topic: Option<&str>) -> Result<()> {
    let prefix = topic.map_or(PREFIX.to_owned(), |topic| of_topic(topic, ""));
    let keys = store.keys(&prefix).await?.into_iter();
    let keys = keys.filter_map(|(key, _)| Some((String::from_utf8(key.into()).ok()?, false)));
    let blobs = store.blobs(&prefix).await?.into_iter().map(|blob| (blob.name, true));
    let mut orphans: Vec<(String, bool)> = keys.chain(blobs).collect();
    if orphans.is_empty() {
        return Ok(());
    }
    // Listed second, so that the belongings of a log made meanwhile are not taken for orphans.
    let mut owners = HashMap::<String, Vec<u32>>::new();
    for log in store.logs().await?.iter().filter_map(|log| LogName::of_log(&log.name)) {
        owners.entry(log.topic).or_default().push(log.partition);
    }
    owners.values_mut().for_each(|partitions| partitions.sort_unstable());
    orphans.retain(|(name, _)| {
        parse(name).is_some_and(|(topic, partition, _)| {
            owners.get(topic).is_none_or(|partitions| {
                partition.is_some_and(|number| partitions.binary_search(&number).is_err())
            })
        })
    });
    for group in orphans.chunks(DELETIONS_PER_COMMIT) {
        let deletions = group.iter().map(|(name, is_blob)| match is_blob {
            true => store.delete_blob(name),
            false => store.delete_key(name),
        });
        for deleted in futures_util::future::join_all(deletions).await {
            match deleted {
                Ok(()) | Err(Error::NoSuchBlob(_)) => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}
