use std::path::PathBuf;

use anyhow::Result;
use indicatif::ProgressBar;

use super::{arguments::Times, global::Global};
use crate::{
    name::ExistingName,
    query::{Cursor, Part, Query, Selection},
    shutdown, terminal,
};

/// Print a log's records, a line each
#[derive(clap::Args)]
pub struct Args {
    /// The store's folder
    store: PathBuf,
    /// NAME or NAME/PARTITION
    log: ExistingName,
    /// Begin at this offset; the first record ever is 0 [default: the log's start]
    #[arg(long, value_name = "OFFSET", allow_negative_numbers = true)]
    from: Option<u64>,
    #[command(flatten)]
    times: Times,
    /// Stop after this many records
    #[arg(long, short = 'n', value_name = "N", allow_negative_numbers = true)]
    count: Option<u64>,
    /// At the end, wait for more records
    #[arg(long, short)]
    follow: bool,
}

impl Args {
    pub fn run(self, global: Global<'_>) -> Result<()> {
        let Self { store, log, from, times, count, follow } = self;
        let (since, until) = times.checked()?;
        let access = global.access(&store)?;
        if follow {
            shutdown::watch_output()?;
        }
        // Through a pipe, the lines may well end up on the terminal that the bar is on.
        let bar = match terminal::is_output_a_file() && !follow {
            true => global.console.progress("{wide_bar} offset {human_pos} of {human_len}", None),
            false => ProgressBar::hidden(),
        };
        let selection =
            Selection { since, until, follows: follow, cursor: Cursor::new(from, count) };
        access.ask(Query::Read(log, selection), &mut |part, pieces| {
            if let Part::Records(Cursor { next: Some(next), end: Some(end), .. }) = part {
                bar.set_length(end);
                bar.set_position(next);
            }
            pieces.iter().try_for_each(terminal::print)
        })
    }
}
