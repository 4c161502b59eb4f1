//! What the commands that only read can ask of an open store, in this process or another.

mod report;
mod selection;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};
use stripelog_engine::{Error, Folder, Store};

use crate::name::ExistingName;
pub use report::{Report, health_warning};
pub use selection::{Cursor, Selection};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Query {
    /// Gives a list of [`LogRow`].
    Logs,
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
                let rows = store.logs().await?.into_iter().map(|log| LogRow {
                    name: log.name,
                    start: log.start.0,
                    end: log.end.0,
                    bytes: log.bytes,
                });
                to_value(rows.collect::<Vec<_>>())?
            }
            Self::Status => to_value(Report::of(status, folder))?,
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
