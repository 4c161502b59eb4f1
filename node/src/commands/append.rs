use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    sync::mpsc::{Receiver, SyncSender, sync_channel},
    thread,
};

use anyhow::{Context, Result, anyhow};
use bytesize::ByteSize;
use indicatif::ProgressBar;
use stripelog_engine::{Error, Log, Offset, Pending, Store, Wait};

use stripelog_topics::LogName;

use super::{Global, init};
use crate::{
    lines::{Batches, Input},
    query::warn_of_health,
    terminal::{self, ClosedPipe},
};

/// Bounds entries of a line each. Fuller ones meet [`Store::ready`] long before.
const MAX_IN_FLIGHT: usize = 8192;

/// Append each line of the files, or of standard input, as a record
#[derive(clap::Args)]
pub struct Args {
    /// The store's folder
    store: PathBuf,
    /// NAME or NAME/PARTITION; it is made if need be
    log: LogName,
    /// Files to read in turn; - is standard input
    #[arg(value_name = "FILE", default_value = "-")]
    files: Vec<PathBuf>,
    /// Print the log's end offset after each durable commit
    #[arg(long)]
    acks: bool,
    /// Make the default store if there is none
    #[arg(long)]
    create: bool,
}

/// An entry on its way to the disks.
struct Sent {
    commit: Pending<Offset>,
    end: Offset,
    bytes: usize,
}

/// What is durable so far.
struct Stored {
    start: Offset,
    end: Offset,
    bytes: u64,
}

impl Args {
    pub fn run(self, global: Global) -> Result<()> {
        let inputs = self.files.iter().map(|path| Input::check(path)).collect::<Result<Vec<_>>>();
        let inputs = inputs.map_err(|error| anyhow!("{error:#}\nNothing was stored."))?;
        if self.create {
            init::create_if_missing(&self.store)?;
        }
        // Kept aside, since closing can fail after all is stored, and a retry would store it twice.
        let mut summary = None;
        let outcome = global.access(self.store.clone())?.write(|store| {
            summary = Some(self.append(store, inputs)?.describe(&self.log));
            Ok(())
        });
        let Some(summary) = summary else { return outcome };
        outcome.map_err(|error| anyhow!("{error:#}\n{summary}"))?;
        terminal::confirm(summary);
        Ok(())
    }

    fn append(&self, store: &Store, inputs: Vec<Input>) -> Result<Stored> {
        warn_of_health(store)?;
        let log = store.log(&self.log.to_string()).wait()?;
        let start = log.info().wait()?.end;
        let bar = self.progress(&inputs);

        // Input has its own thread, so that acknowledgements and failures never wait for a quiet
        // pipe. It is not joined, since it may be blocked on one.
        let (sender, sent) = sync_channel(MAX_IN_FLIGHT);
        let store = store.clone();
        thread::Builder::new().spawn(move || {
            let outcome = submit(&store, &log, start, &inputs, &sender);
            let _ = sender.send(outcome.map(|()| None));
        })?;

        let mut stored = Stored { start, end: start, bytes: 0 };
        match self.acknowledge(sent, &mut stored, &bar) {
            Ok(()) => Ok(stored),
            Err(error) if error.is::<ClosedPipe>() => Err(ClosedPipe { is_failure: true }.into()),
            Err(error) => {
                let is_unsure = error.downcast_ref().is_some_and(Error::is_outcome_unknown);
                let caveat =
                    if is_unsure { " More may have been: see `stripelog logs`." } else { "" };
                Err(anyhow!("{error:#}\n{}{caveat}", stored.describe(&self.log)))
            }
        }
    }

    fn acknowledge(
        &self,
        sent: Receiver<Result<Option<Sent>>>,
        stored: &mut Stored,
        bar: &ProgressBar,
    ) -> Result<()> {
        while let Some(Sent { commit, end, bytes }) = sent.recv().context("reading stopped")?? {
            commit.wait()?;
            (stored.end, stored.bytes) = (end, stored.bytes + bytes as u64);
            bar.set_position(stored.bytes);
            if self.acks {
                terminal::print(format!("{end}\n"))?;
            }
        }
        Ok(())
    }

    fn progress(&self, inputs: &[Input]) -> ProgressBar {
        let is_typed = inputs.iter().any(Input::is_stdin) && io::stdin().is_terminal();
        if is_typed {
            terminal::confirm("Type a record on each line, and Ctrl-D to end.");
        }
        if is_typed || self.acks && io::stdout().is_terminal() {
            return ProgressBar::hidden();
        }
        let total = inputs.iter().map(|input| input.bytes).sum::<Option<u64>>();
        let template = match total {
            Some(_) => terminal::BYTES_BAR,
            None => "{spinner} {bytes} stored, {bytes_per_sec}",
        };
        terminal::progress(template, total)
    }
}

fn submit(
    store: &Store,
    log: &Log,
    mut end: Offset,
    inputs: &[Input],
    sender: &SyncSender<Result<Option<Sent>>>,
) -> Result<()> {
    for input in inputs {
        let name = || input.to_string();
        let file = input.open().with_context(name)?;
        let mut batches = Batches::new(file, input.bytes, store.bypass_bytes());
        while let Some(batch) = batches.next().with_context(name)? {
            // Conditional, so that whatever is sent after a failure fails too, and leaves no gap.
            let commit = log.append_at(end, batch.entry);
            end = end + batch.records.into();
            if sender.send(Ok(Some(Sent { commit, end, bytes: batch.bytes }))).is_err() {
                return Ok(());
            }
            // Before reading, so that two of the longest lines are never in memory at once.
            store.ready().wait();
        }
    }
    Ok(())
}

impl Stored {
    fn describe(&self, log: &LogName) -> String {
        let (start, bytes) = (self.start, ByteSize(self.bytes));
        match self.end.0 - start.0 {
            0 => "Nothing was stored.".to_owned(),
            1 => format!("Stored 1 line ({bytes}) in {log}, at offset {start}."),
            lines => format!(
                "Stored {lines} lines ({bytes}) in {log}, at offsets {start} to {}.",
                self.end.0 - 1
            ),
        }
    }
}
