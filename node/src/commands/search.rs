use std::path::PathBuf;

use anyhow::Result;

use super::{
    arguments::{self, Times},
    global::Global,
};
use crate::{
    query::{Finding, Part, Query, Reached},
    terminal,
};

/// Print a topic's records that match a query, newest first
///
/// A query has words, "phrases", field:value, prefix*, ranges such as status:[500 TO 599], and AND,
/// OR, NOT and parentheses.
#[derive(clap::Args)]
pub struct Args {
    /// The store's folder
    store: PathBuf,
    /// The topic's name
    #[arg(value_parser = arguments::topic)]
    topic: String,
    /// What to find; '' is everything
    #[arg(allow_hyphen_values = true)]
    query: String,
    #[command(flatten)]
    times: Times,
    /// Stop after this many records
    #[arg(long, short = 'n', value_name = "N", allow_negative_numbers = true)]
    count: Option<u64>,
    /// Print JSON, with the number of all matches and the place and time of each hit
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, global: Global<'_>) -> Result<()> {
        let Self { store, topic, query, times, count, json } = self;
        let (since, until) = times.checked()?;
        let reached = Reached::default();
        let finding = Finding { topic, query, since, until, is_json: json, count, reached };
        let mut last: Option<Reached> = None;
        global.access(&store)?.ask::<()>(Query::Search(finding), &mut |part, pieces| {
            if let Part::Hits(reached) = part
                && last.replace(reached).is_none()
                && let Some(total) = reached.total.filter(|_| json)
            {
                terminal::print(format!("{{\"total\":{total},\"hits\":["))?;
            }
            pieces.iter().try_for_each(terminal::print)
        })?;
        let unindexed = last.map_or(0, |reached| reached.unindexed);
        if unindexed > 0 {
            tracing::warn!(
                "{unindexed} records were not searched in full: they are not indexed yet, lost, or too long"
            );
        }
        if json { terminal::print(format!("\n],\"unindexed\":{unindexed}}}\n")) } else { Ok(()) }
    }
}
