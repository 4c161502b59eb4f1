use std::path::PathBuf;

use anyhow::Result;
use stripelog_engine::{Offset, Wait};

use super::Global;
use crate::{name::ExistingName, terminal, upkeep};

/// Give up a log's oldest records, for good
#[derive(clap::Args)]
pub struct Args {
    /// The store's folder
    store: PathBuf,
    /// NAME or NAME/PARTITION
    log: ExistingName,
    /// The first offset to keep
    #[arg(long, value_name = "OFFSET", allow_negative_numbers = true)]
    before: u64,
}

impl Args {
    pub fn run(self, global: Global) -> Result<()> {
        let info = global.access(self.store)?.write(|store| {
            let log = self.log.open(store).wait()?;
            log.trim(Offset(self.before)).wait()?;
            upkeep::tidy(store)?;
            Ok(log.info().wait()?)
        })?;
        terminal::confirm(format_args!("{} now starts at offset {}.", info.name, info.start));
        Ok(())
    }
}
