//! What the commands that only read can ask of an open store, in this process or another.

mod finding;
mod report;
mod rows;
mod selection;

use anyhow::Result;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};
use stripelog_engine::Error;

use crate::{held::Held, name::ExistingName};
pub use finding::{Finding, Reached};
use report::health_warning;
pub use report::{RebuildRow, Report, ScrubRow, warn_of_health};
pub use rows::{LogRow, TopicRow, UserRow};
pub use selection::{Cursor, Selection};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Query {
    /// Gives a list of [`LogRow`].
    Logs,
    /// Gives a [`LogRow`].
    Log(ExistingName),
    /// Gives a list of [`TopicRow`].
    Topics,
    /// Gives a list of [`UserRow`].
    Users,
    /// Gives a [`Report`].
    Status,
    /// Sends records, and gives `()`.
    Read(ExistingName, Selection),
    /// Sends hits, and gives `()`.
    Search(Finding),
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
    /// Likewise for a search.
    Hits(Reached),
}

/// Takes a part, and its bytes in pieces.
pub type Sink<'a> = dyn FnMut(Part, &[&[u8]]) -> Result<()> + 'a;

impl Query {
    /// `None` if the store was closed first.
    pub async fn answer(
        &self,
        held: &Held,
        asker: Asker,
        sink: &mut Sink<'_>,
    ) -> Result<Option<Value>> {
        match self.run(held, asker, sink).await {
            Err(error) if matches!(error.downcast_ref(), Some(Error::Closed)) => Ok(None),
            // The crates of the node wrap that error in their own.
            Err(_) if matches!(held.store.status().await, Err(Error::Closed)) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    async fn run(&self, held: &Held, asker: Asker, sink: &mut Sink<'_>) -> Result<Value> {
        let Held { store, folder, .. } = held;
        let status = store.status().await?;
        if !matches!(self, Self::Status)
            && let Some(warning) = health_warning(&status, asker)
        {
            sink(Part::Warning(warning), &[])?;
        }
        if let Self::Log(name) | Self::Read(name, _) = self
            && let Some(warning) = name.shortfall(store).await
        {
            sink(Part::Warning(warning), &[])?;
        }
        Ok(match self {
            Self::Logs => {
                let rows = store.logs().await?.into_iter().map(LogRow::from);
                to_value(rows.collect::<Vec<_>>())?
            }
            Self::Log(name) => to_value(LogRow::from(name.open(store).await?.info().await?))?,
            Self::Topics => {
                let topics = held.topics().await?.list();
                to_value(join_all(topics.iter().map(|topic| TopicRow::of(topic))).await)?
            }
            Self::Users => {
                let rows = held.users().await?.list().into_iter().map(UserRow::from);
                to_value(rows.collect::<Vec<_>>())?
            }
            Self::Status => to_value(Report::of(status, folder))?,
            Self::Read(name, selection) => {
                selection.clone().send(&name.open(store).await?, sink).await?;
                Value::Null
            }
            Self::Search(finding) => to_value(finding.clone().send(held, sink).await?)?,
        })
    }

    /// Leaves what is still to be asked once `part` has been taken.
    pub fn advance(&mut self, part: &Part) {
        match (self, part) {
            (Self::Read(_, selection), Part::Records(cursor)) => selection.cursor = *cursor,
            (Self::Search(finding), Part::Hits(reached)) => finding.reached = *reached,
            _ => {}
        }
    }
}
