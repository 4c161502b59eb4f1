//! What a user may do, and to which topics.

use std::{fmt, str::FromStr};

use stripelog_topics::check_topic;

/// A kind of use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Right {
    /// To read and search records, and to commit offsets.
    Read,
    /// To add records, which makes the topic if need be.
    Write,
    /// Every other right, and to change and delete topics and records.
    Admin,
    /// To see the node's status and metrics. It is asked for the topic `""`, and comes with the right
    /// to read every topic.
    Monitor,
}

/// A right on the topics whose names start with a prefix. As text it is `read:app-`, or just `read`
/// for every topic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grant {
    right: Right,
    prefix: String,
}

/// Says what is wrong with a grant, and what would be right.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadGrant(String);

impl Grant {
    /// An empty prefix is every topic. A `*` at the end is allowed, and changes nothing.
    pub fn new(right: Right, prefix: &str) -> Result<Self, BadGrant> {
        let prefix = prefix.strip_suffix('*').unwrap_or(prefix);
        if right == Right::Monitor && !prefix.is_empty() {
            return Err(BadGrant("monitor is a right on the node, and takes no prefix".to_owned()));
        }
        // These three are no names, but names can start with them.
        if !matches!(prefix, "" | "." | "..") {
            check_topic(prefix).map_err(|cause| BadGrant(format!("in the prefix: {cause}")))?;
        }
        Ok(Self { right, prefix: prefix.to_owned() })
    }

    /// What it allows.
    pub fn right(&self) -> Right {
        self.right
    }

    /// What the names of its topics start with.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    pub(crate) fn allows(&self, right: Right, topic: &str) -> bool {
        let implies =
            matches!((self.right, right), (Right::Admin, _) | (Right::Read, Right::Monitor));
        (self.right == right || implies) && topic.starts_with(&self.prefix)
    }
}

impl FromStr for Grant {
    type Err = BadGrant;

    fn from_str(text: &str) -> Result<Self, BadGrant> {
        // As in `read:$UNSET`, which must not come to mean every topic.
        if text.ends_with(':') {
            return Err(BadGrant(
                "a prefix must follow ':'; for every topic, leave both out".to_owned(),
            ));
        }
        let (right, prefix) = text.split_once(':').unwrap_or((text, ""));
        let unknown = format!("{right:?} is not a right; use read, write, admin or monitor");
        Self::new(right.parse().map_err(|_| BadGrant(unknown))?, prefix)
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.prefix.as_str() {
            "" => write!(f, "{}", self.right),
            prefix => write!(f, "{}:{prefix}", self.right),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Right::*, *};

    #[test]
    fn a_grant_allows_its_right_under_its_prefix() {
        let allowed = |grant: &str| {
            let asked =
                [(Read, "app-1"), (Write, "app-1"), (Admin, "app-1"), (Read, "ap"), (Monitor, "")];
            asked.map(|(right, topic)| {
                u8::from(grant.parse::<Grant>().unwrap().allows(right, topic))
            })
        };
        assert_eq!(allowed("read:app-"), [1, 0, 0, 0, 0]);
        assert_eq!(allowed("write:app-*"), [0, 1, 0, 0, 0]);
        assert_eq!(allowed("admin:app"), [1, 1, 1, 0, 0]);
        assert_eq!(allowed("read"), [1, 0, 0, 1, 1]);
        assert_eq!(allowed("monitor"), [0, 0, 0, 0, 1]);
        assert_eq!(allowed("admin:*"), [1; 5]);
    }

    #[test]
    fn a_mistyped_grant_is_refused() {
        for text in ["", "reed", "read:", "read:a b", "read:a*b", "monitor:a", "read:a/0"] {
            assert!(text.parse::<Grant>().is_err(), "{text:?}");
        }
    }
}
