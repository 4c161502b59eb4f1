use std::{
    io::{self, IsTerminal},
    num::NonZeroU64,
    path::PathBuf,
};

use anyhow::{Context, Result, anyhow};

use super::{Global, init, wrong_usage};
use crate::{archive::Archive, paced::Paced, query::warn_of_health, terminal, units};

/// Add what an archive from `export` holds, read from standard input
///
/// It replaces nothing. What the store has already is compared and passed over, so an import that
/// was interrupted can be run again.
#[derive(clap::Args)]
pub struct Args {
    /// The store's folder
    store: PathBuf,
    /// Take at most this much of the archive in a second
    #[arg(long, value_name = "SIZE", value_parser = rate)]
    rate: Option<NonZeroU64>,
    /// Make the default store if there is none
    #[arg(long)]
    create: bool,
}

fn rate(text: &str) -> Result<NonZeroU64> {
    let bytes = units::size(text.trim().trim_end_matches("/s"))?;
    NonZeroU64::new(bytes).context("write a size above zero, such as 50MiB")
}

impl Args {
    pub fn run(self, global: Global) -> Result<()> {
        if io::stdin().is_terminal() {
            wrong_usage("the archive comes from standard input; give it a file (< FILE) or a pipe");
        }
        let untouched = |error| anyhow!("{error:#}\nNothing was imported.");
        let archive =
            Archive::open(Paced::new(io::stdin().lock(), self.rate)).map_err(untouched)?;
        if self.create {
            init::create_if_missing(&self.store)?;
        }
        let summary = global.access(self.store)?.write(|store| {
            warn_of_health(store)?;
            archive.check(store).map_err(untouched)?;
            archive.import(store, &terminal::progress(terminal::BYTES_BAR, None)).map_err(|error| {
                anyhow!(
                    "{error:#}\nWhat came before is stored, and a new import goes on from there."
                )
            })
        })?;
        for what in &summary.left_out {
            tracing::warn!("the archive was made without {what}");
        }
        terminal::confirm(format_args!("Imported {summary}."));
        Ok(())
    }
}
