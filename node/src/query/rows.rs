//! What the commands that list show of each thing. The fields are their JSON.

use std::time::Duration;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use stripelog_access::User;
use stripelog_engine::{LogInfo, Retention};
use stripelog_topics::Topic;

#[derive(Debug, Serialize, Deserialize)]
pub struct LogRow {
    pub name: String,
    pub start: u64,
    pub end: u64,
    pub bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    retain_seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retain_bytes: Option<u64>,
}

impl From<LogInfo> for LogRow {
    fn from(log: LogInfo) -> Self {
        Self {
            name: log.name,
            start: log.start.0,
            end: log.end.0,
            bytes: log.bytes,
            retain_seconds: log.retention.age.map(|age| age.as_secs_f64()),
            retain_bytes: log.retention.bytes,
        }
    }
}

impl LogRow {
    pub fn retention(&self) -> Retention {
        let age = self.retain_seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Retention { age, bytes: self.retain_bytes }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TopicRow {
    pub name: String,
    pub partitions: usize,
    pub records: u64,
    pub bytes: u64,
    pub compress: Option<bool>,
    pub index: Option<bool>,
}

impl TopicRow {
    pub async fn of(topic: &Topic) -> Self {
        // One that was deleted meanwhile counts for nothing.
        let logs = join_all(topic.partitions.values().map(|it| it.log.info())).await;
        let logs = || logs.iter().flatten();
        Self {
            name: topic.name.clone(),
            partitions: topic.partitions.len(),
            records: logs().map(|log| log.end.0 - log.start.0).fold(0, u64::saturating_add),
            bytes: logs().map(|log| log.bytes).sum(),
            compress: topic.settings.compress,
            index: topic.settings.index,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct UserRow {
    pub name: String,
    pub rights: Vec<String>,
}

impl From<User> for UserRow {
    fn from(user: User) -> Self {
        Self { name: user.name, rights: user.grants.iter().map(ToString::to_string).collect() }
    }
}
