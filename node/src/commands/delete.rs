use std::path::PathBuf;

use anyhow::Result;
use stripelog_engine::Wait;

use super::Global;
use crate::{name::ExistingName, terminal, upkeep};

/// Delete a log and all its records, for good
#[derive(clap::Args)]
pub struct Args {
    /// The store's folder
    store: PathBuf,
    /// NAME or NAME/PARTITION
    log: ExistingName,
}

impl Args {
    pub fn run(self, global: Global) -> Result<()> {
        let name = global.access(self.store)?.write(|store| {
            let log = self.log.open(store).wait()?;
            log.delete().wait()?;
            upkeep::tidy(store)?;
            Ok(log.name().to_owned())
        })?;
        terminal::confirm(format_args!("Deleted {name}."));
        Ok(())
    }
}
