//! What the commands that only read can ask of an open store, in this process or another.

mod report;
mod selection;

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};
use stripelog_engine::{Error, Folder, LogInfo, Retention, Store};

use crate::name::ExistingName;
use report::health_warning;
pub use report::{RebuildRow, Report, ScrubRow, warn_of_health};
pub use selection::{Cursor, Selection};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Query {
    /// Gives a list of [`LogRow`].
    Logs,
    /// Gives a [`LogRow`].
    Log(ExistingName),
    /// Gives a [`Report`].
    Status,
    /// Sends records, and gives `()`.
    Read(ExistingName, Selection),
}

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

/// Whether the process that wants to know opened the store, and so saw the engine's warnings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asker {
    Opener,
    Guest,
}

/// What comes before the answer.
#[derive(Debug, Serialize, Deserialize)]
pub enum Part {
    Warning(String),
    /// Goes with lines to print, and says where the read stands after them.
    Records(Cursor),
}

/// Takes a part, and its bytes in pieces.
pub type Sink<'a> = dyn FnMut(Part, &[&[u8]]) -> Result<()> + 'a;

impl Query {
    /// `None` if the store was closed first.
    pub async fn answer(
        &self,
        store: &Store,
        folder: &Folder,
        asker: Asker,
        sink: &mut Sink<'_>,
    ) -> Result<Option<Value>> {
        match self.run(store, folder, asker, sink).await {
            Err(error) if matches!(error.downcast_ref(), Some(Error::Closed)) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    async fn run(
        &self,
        store: &Store,
        folder: &Folder,
        asker: Asker,
        sink: &mut Sink<'_>,
    ) -> Result<Value> {
        let status = store.status().await?;
        if !matches!(self, Self::Status)
            && let Some(warning) = health_warning(&status, asker)
        {
            sink(Part::Warning(warning), &[])?;
        }
        Ok(match self {
            Self::Logs => {
                let rows = store.logs().await?.into_iter().map(LogRow::from);
                to_value(rows.collect::<Vec<_>>())?
            }
            Self::Log(name) => to_value(LogRow::from(name.open(store).await?.info().await?))?,
            Self::Status => {
                // A change of disks may have edited the file since the store was opened.
                let latest = Folder::read(folder.path());
                to_value(Report::of(status, latest.as_ref().unwrap_or(folder)))?
            }
            Self::Read(name, selection) => {
                selection.clone().send(&name.open(store).await?, sink).await?;
                Value::Null
            }
        })
    }

    /// Leaves what is still to be asked once `part` has been taken.
    pub fn advance(&mut self, part: &Part) {
        if let (Self::Read(_, selection), Part::Records(cursor)) = (self, part) {
            selection.cursor = *cursor;
        }
    }
}
