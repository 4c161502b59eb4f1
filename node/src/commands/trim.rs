use std::path::PathBuf;

use anyhow::Result;
use stripelog_engine::{Offset, Wait};

use super::global::Global;
use crate::{held::Held, name::ExistingName, upkeep};

/// Give up a log's oldest records, for good
#[derive(clap::Args)]
pub struct Args {
    /// The store's folder
    pub store: PathBuf,
    /// NAME or NAME/PARTITION
    log: ExistingName,
    /// The first offset to keep
    #[arg(long, value_name = "OFFSET", allow_negative_numbers = true)]
    before: u64,
}

impl Args {
    pub fn run(self, global: Global<'_>) -> Result<()> {
        let console = &**global.console;
        let info = global.site(&self.store)?.write(|held @ Held { store, .. }| {
            let log = held.log(&self.log, console)?;
            log.trim(Offset(self.before)).wait()?;
            upkeep::tidy(store, console)?;
            Ok(log.info().wait()?)
        })?;
        console.confirm(format_args!("{} now starts at offset {}.", info.name, info.start));
        Ok(())
    }
}
