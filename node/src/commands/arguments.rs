//! Arguments that several commands take.

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, bail, ensure};
use stripelog_engine::Retention;
use stripelog_topics::{BadName, check_topic};

use crate::{terminal::WrongUsage, units};

#[derive(clap::Args)]
pub struct Listing {
    /// The store's folder
    pub store: PathBuf,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct Times {
    /// Only records from this time on: 2027-01-02T10:00Z, '15m ago', yesterday
    #[arg(long, value_name = "TIME", value_parser = units::time, allow_hyphen_values = true)]
    since: Option<i64>,
    /// Only records up to this time
    #[arg(long, value_name = "TIME", value_parser = units::time, allow_hyphen_values = true)]
    until: Option<i64>,
}

impl Times {
    pub fn checked(self) -> Result<(Option<i64>, Option<i64>)> {
        let are_in_order = self.since.zip(self.until).is_none_or(|(since, until)| since <= until);
        ensure!(are_in_order, WrongUsage("--since is later than --until; swap them".into()));
        Ok((self.since, self.until))
    }
}

pub fn topic(name: &str) -> Result<String, BadName> {
    check_topic(name).map(|()| name.to_owned())
}

#[derive(clap::Args)]
pub struct Limits {
    /// Keep records this long after they arrive: 12h, 7d, or forever
    #[arg(long, value_name = "TIME", value_parser = |text: &str| limit(text, units::duration))]
    age: Option<Limit<Duration>>,
    /// Keep this much of each log's newest records: 100GiB, or none for no limit
    #[arg(long, value_parser = |text: &str| limit(text, units::size))]
    size: Option<Limit<u64>>,
}

#[derive(Clone, Copy)]
struct Limit<T>(Option<T>);

fn limit<T>(text: &str, parse: fn(&str) -> Result<T>) -> Result<Limit<T>> {
    match &*text.trim().to_lowercase() {
        "forever" | "never" | "none" => Ok(Limit(None)),
        // Elsewhere it often stands for no limit, and here it would take every record.
        "0" => bail!("write `none` for no limit, or give a unit to keep nothing"),
        _ => Ok(Limit(Some(parse(text)?))),
    }
}

impl Limits {
    pub fn are_given(&self) -> bool {
        self.age.is_some() || self.size.is_some()
    }

    /// A limit that is left out stays.
    pub fn over(&self, old: Retention) -> Retention {
        Retention {
            age: self.age.map_or(old.age, |limit| limit.0),
            bytes: self.size.map_or(old.bytes, |limit| limit.0),
        }
    }
}
