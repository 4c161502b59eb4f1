//! Which of the node's own keys and blobs an archive holds.
//!
//! What people chose travels: users, topics' settings and consumers' offsets. What follows from the
//! logs or from who is connected does not, since it would not agree with the logs as they were read:
//! the index, the state of producers, and the members of groups.

use stripelog_access::USER_KEY_PREFIX;
use stripelog_topics::{LogName, belongings};

/// What the names of all of the node's keys and blobs start with.
const PREFIX: &[u8] = b"stripelog/";

pub fn owns(name: impl AsRef<[u8]>) -> bool {
    name.as_ref().starts_with(PREFIX)
}

pub fn is_user(key: &[u8]) -> bool {
    key.starts_with(USER_KEY_PREFIX.as_bytes())
}

/// For a key that travels with a log: its topic, and its partition unless any will do.
pub fn companion_of(key: &[u8]) -> Option<(&str, Option<u32>)> {
    match belongings::parse(str::from_utf8(key).ok()?)? {
        (topic, None, "settings" | "kafka-configs") => Some((topic, None)),
        (topic, Some(number), item) if item.starts_with("offset/") => Some((topic, Some(number))),
        _ => None,
    }
}

/// What [`companion_of`] gives for the keys that travel with this log.
pub fn companions(log: &LogName) -> [(&str, Option<u32>); 2] {
    [(&log.topic, None), (&log.topic, Some(log.partition))]
}
