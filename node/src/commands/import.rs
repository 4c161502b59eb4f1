use std::{io::BufReader, num::NonZeroU64, path::PathBuf};

use anyhow::{Context, Result, anyhow};
use stripelog_engine::Wait;

use super::global::Global;
use crate::{
    archive::Archive,
    held::Held,
    lines::Input,
    paced::Paced,
    query::warn_of_health,
    terminal::{self, WrongUsage},
    units,
};

/// Add what an archive from `export` holds, read from standard input
///
/// It replaces nothing. What the store has already is compared and passed over, so an import that
/// was interrupted can be run again.
#[derive(clap::Args)]
pub struct Args {
    /// The store's folder
    pub store: PathBuf,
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
    pub fn run(self, global: Global<'_>) -> Result<()> {
        let console = &**global.console;
        if console.surroundings().is_input_a_terminal {
            let problem =
                "the archive comes from standard input; give it a file (< FILE) or a pipe";
            return Err(WrongUsage(problem.into()).into());
        }
        let untouched = |error| anyhow!("{error:#}\nNothing was imported.");
        let input = BufReader::new(console.open_input(&Input::stdin())?);
        let archive = Archive::open(Paced::new(input, self.rate)).map_err(untouched)?;
        if self.create {
            global.create_if_missing(&self.store)?;
        }
        let _turn = global.take_turn("import")?;
        let summary = global.site(&self.store)?.write(|held @ Held { store, .. }| {
            warn_of_health(held, console)?;
            archive.check(store).map_err(untouched)?;
            let imported = archive.import(store, &console.progress(terminal::BYTES_BAR, None));
            let noted = held.refresh().wait();
            imported.and_then(|summary| noted.map(|()| summary)).map_err(|error| {
                anyhow!(
                    "{error:#}\nWhat came before is stored, and a new import goes on from there."
                )
            })
        })?;
        for what in &summary.left_out {
            console.warn(format_args!("the archive was made without {what}"));
        }
        summary.warnings.iter().for_each(|warning| console.warn(warning));
        console.confirm(format_args!("Imported {summary}."));
        Ok(())
    }
}
