use std::{path::PathBuf, time::Duration};

use anyhow::{Result, bail};
use bytesize::ByteSize;
use stripelog_engine::{Retention, Wait};

use super::global::Global;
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
    /// Keep records this long after they arrive: 12h, 7d, or forever
    #[arg(long, value_name = "TIME", value_parser = |text: &str| limit(text, units::duration))]
    age: Option<Limit<Duration>>,
    /// Keep this much of the newest records: 100GiB, or none for no limit
    #[arg(long, value_parser = |text: &str| limit(text, units::size))]
    size: Option<Limit<u64>>,
}

#[derive(Clone)]
struct Limit<T>(Option<T>);

fn limit<T>(text: &str, parse: fn(&str) -> Result<T>) -> Result<Limit<T>> {
    match &*text.trim().to_lowercase() {
        "forever" | "never" | "none" => Ok(Limit(None)),
        // Elsewhere it often stands for no limit, and here it would take every record.
        "0" => bail!("write `none` for no limit, or give a unit to keep nothing"),
        _ => Ok(Limit(Some(parse(text)?))),
    }
}

impl Args {
    pub fn is_change(&self) -> bool {
        self.age.is_some() || self.size.is_some()
    }

    pub fn run(self, global: Global<'_>) -> Result<()> {
        let console = &**global.console;
        if !self.is_change() {
            let access = global.access(&self.store)?;
            let log: LogRow = access.ask(Query::Log(self.log), &mut |_, _| Ok(()))?;
            return terminal::print(format!("{}\n", describe(&log.name, log.retention())));
        }
        let info = global.site(&self.store)?.write(|Held { store, .. }| {
            let log = self.log.open(store).wait()?;
            let old = log.info().wait()?.retention;
            let age = self.age.map_or(old.age, |limit| limit.0);
            let bytes = self.size.map_or(old.bytes, |limit| limit.0);
            log.retain(Retention { age, bytes }).wait()?;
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
