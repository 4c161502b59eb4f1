use std::path::PathBuf;

use anyhow::Result;
use bytesize::ByteSize;

use super::Global;
use crate::{
    query::{LogRow, Query},
    table::{row, table},
    terminal,
};

/// List the logs, with their offsets and sizes
#[derive(clap::Args)]
pub struct Args {
    /// The store's folder
    store: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, global: Global) -> Result<()> {
        let logs: Vec<LogRow> = global.access(self.store)?.ask(Query::Logs, &mut |_, _| Ok(()))?;
        if self.json {
            return terminal::print_json(&logs);
        }
        let rows = logs.iter().map(|log| row![log.name, log.start, log.end, ByteSize(log.bytes)]);
        terminal::print(table(
            "<>>>",
            [row!["NAME", "START", "END", "SIZE"]].into_iter().chain(rows),
        ))
    }
}
