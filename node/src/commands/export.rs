use std::{
    collections::BTreeMap,
    io::{self, IsTerminal},
    path::PathBuf,
};

use anyhow::{Context, Result, bail};
use stripelog_engine::Wait;

use super::{Global, wrong_usage};
use crate::{archive, name::ExistingName, query::warn_of_health, terminal};

/// Write a checksummed archive to standard output, for `import`
#[derive(clap::Args)]
pub struct Args {
    /// The store's folder
    store: PathBuf,
    /// Only these logs [default: all logs, keys and blobs]
    #[arg(value_name = "LOG")]
    logs: Vec<ExistingName>,
}

impl Args {
    pub fn run(self, global: Global) -> Result<()> {
        if io::stdout().is_terminal() {
            wrong_usage("an archive is not text; send it to a file (> FILE) or a pipe");
        }
        let summary = global.access(self.store)?.write(|store| {
            warn_of_health(store)?;
            let mut named = BTreeMap::new();
            for name in &self.logs {
                let log = name.open(store).wait()?;
                named.insert(log.name().to_owned(), log);
            }
            let only = (!named.is_empty()).then(|| named.into_values().collect());
            let bar = terminal::progress(terminal::BYTES_BAR, None);
            archive::export(store, only, &bar, |bytes| terminal::print(bytes))
        })?;
        // A backup that a power cut can still take is not yet one.
        if terminal::is_output_a_file() {
            rustix::fs::fsync(io::stdout()).context("cannot write the output; export it again")?;
        }
        if !summary.left_out.is_empty() {
            let left_out = summary.left_out.join("\n  ");
            bail!(
                "the archive lacks what the store has lost:\n  {left_out}\nIt holds all the rest, \
                 {summary}, and can be imported. See `stripelog status`."
            );
        }
        terminal::confirm(format_args!("Exported {summary}."));
        Ok(())
    }
}
