//! A topic as it was at one moment.

use std::{collections::BTreeMap, sync::Arc};

use stripelog_engine::{Log, Result, Watch};

use crate::Settings;

/// It stays with the log that it was opened on: one made again under that name is another partition.
#[derive(Debug)]
pub struct Partition {
    /// Its number within the topic.
    pub number: u32,
    /// Its records.
    pub log: Log,
    /// Its start and end, whoever changes them.
    pub watch: Watch,
}

impl Partition {
    pub(crate) async fn of(number: u32, log: Log) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { number, watch: log.watch().await?, log }))
    }
}

/// A change to a topic makes another of these, with the same [`Partition`]s.
#[derive(Clone, Debug, Default)]
pub struct Topic {
    /// Its name.
    pub name: String,
    /// Its settings.
    pub settings: Settings,
    /// Never empty. The command line can leave numbers out, which [`Topics::grow`](crate::Topics::grow)
    /// fills in.
    pub partitions: BTreeMap<u32, Arc<Partition>>,
}

impl Topic {
    /// One more than the highest number of a partition.
    pub fn width(&self) -> u32 {
        self.partitions.last_key_value().map_or(0, |(number, _)| number + 1)
    }
}
