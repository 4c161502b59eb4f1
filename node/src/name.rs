//! Finds the log that a name on the command line means.

use std::str::FromStr;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use stripelog_engine::{Error, Log, Store, check_name};
use stripelog_topics::LogName;

/// A log that should exist. Library users can give logs any name, and those must be reachable too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExistingName(String);

impl ExistingName {
    /// A warning, if it is a topic's plain name and leaves other partitions out.
    pub async fn shortfall(&self, store: &Store) -> Option<String> {
        let topic = Some(&self.0).filter(|name| !name.contains('/'))?;
        store.open_log(&LogName { topic: topic.clone(), partition: 1 }.to_string()).await.ok()?;
        Some(format!(
            "{topic} has several partitions, and this is only {topic}/0; name each as {topic}/N"
        ))
    }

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
