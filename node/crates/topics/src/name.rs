//! The names of logs: `TOPIC/N`, where the topic follows Kafka's rules.

use std::{fmt, str::FromStr};

const MAX_TOPIC_CHARS: usize = 249;

/// Says what is wrong with a name, and what would be right.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadName(String);

/// Checks the name of a topic.
pub fn check_topic(topic: &str) -> Result<(), BadName> {
    let is_allowed = |c: &char| c.is_ascii_alphanumeric() || "._-".contains(*c);
    Err(BadName(if let Some(other) = topic.chars().find(|c| !is_allowed(c)) {
        format!("a name cannot have {other:?}; use a-z, A-Z, 0-9, '.', '_' and '-'")
    } else if matches!(topic, "" | "." | "..") {
        "a name cannot be empty, \".\" or \"..\"; use one such as nginx".to_owned()
    } else if topic.len() > MAX_TOPIC_CHARS {
        format!("a name has at most {MAX_TOPIC_CHARS} characters; shorten it")
    } else {
        return Ok(());
    }))
}

/// The log of a partition. A plain `TOPIC` parses as its partition 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogName {
    /// The topic's name.
    pub topic: String,
    /// At most `i32::MAX`.
    pub partition: u32,
}

impl LogName {
    /// `None` for a log that a program named otherwise, which belongs to no topic.
    pub fn of_log(name: &str) -> Option<Self> {
        name.parse().ok().filter(|_| name.contains('/'))
    }
}

impl fmt::Display for LogName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.topic, self.partition)
    }
}

impl FromStr for LogName {
    type Err = BadName;

    fn from_str(name: &str) -> Result<Self, BadName> {
        let (topic, text) = name.split_once('/').unwrap_or((name, "0"));
        check_topic(topic)?;
        match text.parse::<u32>() {
            // One spelling for each, so that "07" and "7" are not two logs.
            Ok(partition) if partition.to_string() == text && i32::try_from(partition).is_ok() => {
                Ok(Self { topic: topic.to_owned(), partition })
            }
            _ => Err(BadName(format!(
                "only a partition number can follow '/' in a name; use one such as {topic}/0"
            ))),
        }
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
