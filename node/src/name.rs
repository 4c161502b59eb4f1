//! The names of logs: `TOPIC/N`, where the topic follows Kafka's rules.

use std::{fmt, str::FromStr};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use stripelog_engine::{Error, Log, Store, check_name};

const MAX_TOPIC_CHARS: usize = 249;

/// A log that the command line may make.
#[derive(Clone, Debug)]
pub struct LogName {
    topic: String,
    partition: Option<u32>,
}

/// A log that should exist. Library users can give logs any name, and those must be reachable too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExistingName(String);

impl ExistingName {
    pub async fn open(&self, store: &Store) -> Result<Log> {
        let as_topic = self.0.parse::<LogName>().map(|name| name.to_string());
        for name in as_topic.iter().chain([&self.0]) {
            match store.open_log(name).await {
                Err(Error::NoSuchLog(_)) => {}
                opened => return Ok(opened?),
            }
        }
        let hint = "`stripelog logs` lists those there are";
        match as_topic {
            Ok(name) => bail!("there is no log named {name:?}; {hint}"),
            Err(problem) => bail!("there is no log named {:?}, and {problem}; {hint}", self.0),
        }
    }
}

impl FromStr for ExistingName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        check_name(name).map(|()| Self(name.to_owned()))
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
