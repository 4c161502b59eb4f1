use anyhow::Result;
use bytesize::ByteSize;
use stripelog_engine::Retention;

use super::{arguments::Listing, global::Global};
use crate::{
    query::{LogRow, Query},
    table::{row, table},
    terminal, units,
};

/// List the logs, with their offsets, sizes and retention
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    listing: Listing,
}

impl Args {
    pub fn run(self, global: Global<'_>) -> Result<()> {
        let logs: Vec<LogRow> =
            global.access(&self.listing.store)?.ask(Query::Logs, &mut |_, _| Ok(()))?;
        if self.listing.json {
            return terminal::print_json(&logs);
        }
        let rows = logs.iter().map(|log| {
            let Retention { age, bytes } = log.retention();
            let limits = [age.map(units::exact), bytes.map(|bytes| ByteSize(bytes).to_string())];
            let limits = limits.into_iter().flatten().reduce(|age, size| format!("{age}, {size}"));
            row![
                log.name,
                log.start,
                log.end,
                ByteSize(log.bytes),
                limits.as_deref().unwrap_or("all")
            ]
        });
        let head = row!["NAME", "START", "END", "SIZE", "KEEPS"];
        terminal::print(table("<>>><", [head].into_iter().chain(rows)))
    }
}
