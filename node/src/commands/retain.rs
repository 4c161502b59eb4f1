use std::path::PathBuf;

use anyhow::Result;
use bytesize::ByteSize;
use stripelog_engine::{Retention, Wait};

use super::{arguments::Limits, global::Global};
use crate::{
    held::Held,
    name::ExistingName,
    query::{LogRow, Query},
    terminal, units, upkeep,
};

/// Set how long a log keeps its records, or show it
///
/// Records go, for good, when either limit is passed. A limit that is left out stays as it is.
#[derive(clap::Args)]
pub struct Args {
    /// The store's folder
    pub store: PathBuf,
    /// NAME or NAME/PARTITION
    log: ExistingName,
    #[command(flatten)]
    pub limits: Limits,
}

impl Args {
    pub fn run(self, global: Global<'_>) -> Result<()> {
        let console = &**global.console;
        if !self.limits.are_given() {
            let access = global.access(&self.store)?;
            let log: LogRow = access.ask(Query::Log(self.log), &mut |_, _| Ok(()))?;
            return terminal::print(format!("{}\n", describe(&log.name, log.retention())));
        }
        let info = global.site(&self.store)?.write(|held @ Held { store, .. }| {
            let log = held.log(&self.log, console)?;
            log.retain(self.limits.over(log.info().wait()?.retention)).wait()?;
            upkeep::tidy(store, console)?;
            Ok(log.info().wait()?)
        })?;
        let setting = describe(&info.name, info.retention);
        console.confirm(format_args!("{setting} It now starts at offset {}.", info.start));
        Ok(())
    }
}

fn describe(name: &str, Retention { age, bytes }: Retention) -> String {
    match (age.map(units::exact), bytes.map(ByteSize)) {
        (None, None) => format!("{name} keeps its records forever."),
        (Some(age), None) => format!("{name} keeps its records for {age}."),
        (None, Some(size)) => format!("{name} keeps its newest {size}."),
        (Some(age), Some(size)) => format!("{name} keeps its newest {size}, for at most {age}."),
    }
}
