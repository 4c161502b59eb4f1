use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Result, anyhow, bail};

use super::global::Global;
use crate::{
    archive,
    held::Held,
    name::ExistingName,
    query::warn_of_health,
    terminal::{self, WrongUsage},
};

/// Write a checksummed archive to standard output, for `import`
#[derive(clap::Args)]
pub struct Args {
    /// The store's folder
    pub store: PathBuf,
    /// Only these logs, with their topics' settings and consumers' offsets [default: the whole store]
    #[arg(value_name = "LOG")]
    logs: Vec<ExistingName>,
}

impl Args {
    pub fn run(self, global: Global<'_>) -> Result<()> {
        let console = &**global.console;
        if console.surroundings().is_output_a_terminal {
            bail!(WrongUsage(
                "an archive is not text; send it to a file (> FILE) or a pipe".into()
            ));
        }
        let summary = global.site(&self.store)?.write(|held @ Held { store, .. }| {
            warn_of_health(held, console)?;
            let mut named = BTreeMap::new();
            for name in &self.logs {
                let log = held.log(name, console)?;
                named.insert(log.name().to_owned(), log);
            }
            let only = (!named.is_empty()).then(|| named.into_values().collect());
            let bar = console.progress(terminal::BYTES_BAR, None);
            archive::export(store, only, &bar, |bytes| {
                console.check_interruption()?;
                console.print(bytes)
            })
        })?;
        // A backup that a power cut can still take is not yet one.
        console.sync_output().map_err(|error| anyhow!("{error:#}; export it again"))?;
        summary.warnings.iter().for_each(|warning| console.warn(warning));
        if !summary.left_out.is_empty() {
            let left_out = summary.left_out.join("\n  ");
            bail!(
                "the archive lacks what the store has lost:\n  {left_out}\nIt holds all the rest, \
                 {summary}, and can be imported. See `stripelog status`."
            );
        }
        console.confirm(format_args!("Exported {summary}."));
        Ok(())
    }
}
