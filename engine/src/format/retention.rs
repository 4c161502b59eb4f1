//! How long a log keeps its entries.

use std::time::Duration;

use prost::Message;

/// When a log's oldest entries are trimmed without being asked. The default keeps everything.
///
/// An entry goes as soon as either limit lets it, together with the rest of its chunk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    /// Entries go once the store has held them this long, whatever times they carry.
    ///
    /// Age is taken from the machine's uptime. So setting the wall clock expires nothing, and time
    /// for which the machine was off does not count.
    pub age: Option<Duration>,
    /// Entries go once the newer ones are at least this long together.
    pub bytes: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub(crate) struct RetentionRecord {
    #[prost(uint64, optional, tag = "1")]
    pub age_millis: Option<u64>,
    #[prost(uint64, optional, tag = "2")]
    pub bytes: Option<u64>,
}

impl RetentionRecord {
    pub fn is_set(&self) -> bool {
        *self != Self::default()
    }
}

impl From<Retention> for RetentionRecord {
    fn from(Retention { age, bytes }: Retention) -> Self {
        let millis =
            |age: Duration| age.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u64::MAX);
        Self { age_millis: age.map(millis), bytes }
    }
}

impl From<RetentionRecord> for Retention {
    fn from(RetentionRecord { age_millis, bytes }: RetentionRecord) -> Self {
        Self { age: age_millis.map(Duration::from_millis), bytes }
    }
}
