//! Arguments that several commands take.

use std::path::PathBuf;

use anyhow::{Result, ensure};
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
