use std::path::PathBuf;

use anyhow::Result;
use stripelog_engine::Wait;
use stripelog_topics::{LogName, belongings};

use super::global::Global;
use crate::{held::Held, name::ExistingName, upkeep};

/// Delete a log and all its records, for good
#[derive(clap::Args)]
pub struct Args {
    /// The store's folder
    pub store: PathBuf,
    /// NAME or NAME/PARTITION
    log: ExistingName,
}

impl Args {
    pub fn run(self, global: Global<'_>) -> Result<()> {
        let console = &**global.console;
        let name = global.site(&self.store)?.write(|held @ Held { store, .. }| {
            let log = held.log(&self.log, console)?;
            log.delete().wait()?;
            held.refresh().wait()?;
            if let Some(name) = LogName::of_log(log.name()) {
                belongings::sweep(store, Some(&name.topic)).wait()?;
            }
            upkeep::tidy(store, console)?;
            Ok(log.name().to_owned())
        })?;
        console.confirm(format_args!("Deleted {name}."));
        Ok(())
    }
}
