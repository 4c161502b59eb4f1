use std::{io::BufReader, num::NonZeroU64, path::PathBuf};

use anyhow::{Context, Result, anyhow};
use stripelog_engine::Error;

use super::global::Global;
use crate::{
    archive::{Archive, Clash},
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
            held.reserving(archive.topics(), || {
                archive.check(store).map_err(untouched)?;
                archive.import(store, &console.progress(terminal::BYTES_BAR, None)).map_err(explain)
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

fn explain(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(Error::EndMismatch { log, .. }) => anyhow!(
            "something else wrote to {log:?} meanwhile, so it is no longer a copy; stop its writers, \
             and import into another store, or delete it and import again"
        ),
        _ if error.is::<Clash>() => anyhow!("{error}\nWhat came before is stored."),
        _ => anyhow!("{error:#}\nWhat came before is stored, and a new import goes on from there."),
    }
}
