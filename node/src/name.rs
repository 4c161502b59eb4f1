//! The names of logs: `TOPIC/N`, where the topic follows Kafka's rules.

use std::{fmt, str::FromStr};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use stripelog_engine::{Error, Log, Store};

const MAX_TOPIC_CHARS: usize = 249;

/// A log, as the user named it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogName {
    topic: String,
    partition: Option<u32>,
}

impl LogName {
    /// Opens a log that exists. A plain name also finds a log that a library user made under it.
    pub async fn open(&self, store: &Store) -> Result<Log> {
        let mut opened = store.open_log(&self.to_string()).await;
        if self.partition.is_none() && matches!(opened, Err(Error::NoSuchLog(_))) {
            opened = store.open_log(&self.topic).await;
        }
        match opened {
            Err(Error::NoSuchLog(_)) => {
                bail!("there is no log named \"{self}\"; `stripelog logs` lists those there are")
            }
            opened => Ok(opened?),
        }
    }
}

impl fmt::Display for LogName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.topic, self.partition.unwrap_or(0))
    }
}

impl FromStr for LogName {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        let (topic, partition) = name.split_once('/').map_or((name, None), |(a, b)| (a, Some(b)));
        let is_allowed = |c: &char| c.is_ascii_alphanumeric() || "._-".contains(*c);
        if let Some(other) = topic.chars().find(|c| !is_allowed(c)) {
            bail!("a name cannot have {other:?}; use a-z, A-Z, 0-9, '.', '_' and '-'");
        }
        if matches!(topic, "" | "." | "..") {
            bail!("a name cannot be empty, \".\" or \"..\"; use one such as nginx or nginx/0");
        }
        if topic.len() > MAX_TOPIC_CHARS {
            bail!("a name has at most {MAX_TOPIC_CHARS} characters; shorten it");
        }
        let partition = partition.map(|text| match text.parse::<u32>() {
            // One spelling for each, so that "07" and "7" are not two logs.
            Ok(number) if number.to_string() == text && i32::try_from(number).is_ok() => Ok(number),
            _ => {
                bail!("only a partition number can follow '/' in a name; use one such as {topic}/0")
            }
        });
        Ok(Self { topic: topic.to_owned(), partition: partition.transpose()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_name_is_partition_zero() {
        let full = |name: &str| name.parse::<LogName>().unwrap().to_string();
        assert_eq!(["a.b_C-1", "a/0", "a/12"].map(full), ["a.b_C-1/0", "a/0", "a/12"]);
    }

    #[test]
    fn what_kafka_refuses_is_refused() {
        let long = "x".repeat(250);
        for name in
            ["", "..", "a b", "é", "/0", "a/", "a/07", "a/+7", "a/1/2", "a/2147483648", &long]
        {
            assert!(name.parse::<LogName>().is_err(), "{name:?}");
        }
    }
}
