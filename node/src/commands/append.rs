use std::{
    path::PathBuf,
    sync::{
        Arc,
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    thread,
};

use anyhow::{Context, Result, anyhow};
use bytesize::ByteSize;
use indicatif::ProgressBar;
use stripelog_engine::{Commit, Error, Log, Offset, Pending, Store, Wait};
use stripelog_records::Batch;
use stripelog_topics::{LogName, Settings, belongings};

use super::global::Global;
use crate::{
    console::Console,
    held::Held,
    lines::{Batches, Input, Relay},
    query::warn_of_health,
    terminal::{self, ClosedPipe},
};

/// Bounds entries of a line each. Fuller ones meet [`Store::ready`] long before.
const MAX_IN_FLIGHT: usize = 8192;

/// Append each line of the files, or of standard input, as a record
#[derive(clap::Args)]
pub struct Args {
    /// The store's folder
    pub store: PathBuf,
    /// NAME or NAME/PARTITION; it is made if need be
    log: LogName,
    /// Files to read in turn; - is standard input
    #[arg(value_name = "FILE", default_value = "-")]
    pub files: Vec<PathBuf>,
    /// Print the log's end offset after each durable commit
    #[arg(long)]
    acks: bool,
    /// Make the default store if there is none
    #[arg(long)]
    create: bool,
}

/// Reads the input and sends it on, in a thread of its own.
struct Feeder {
    console: Arc<dyn Console>,
    store: Store,
    log: Log,
    compresses: bool,
    relay: Relay,
    sender: SyncSender<Result<Option<Sent>>>,
}

/// A commit on its way to the disks. Its entries follow each other.
struct Sent {
    commit: Pending<Vec<Offset>>,
    lines: u64,
    bytes: usize,
}

/// What is durable so far. Other writers' records may lie in between.
#[derive(Default)]
struct Stored {
    start: Option<Offset>,
    end: Offset,
    lines: u64,
    bytes: u64,
}

impl Args {
    pub fn run(self, global: Global<'_>) -> Result<()> {
        let console = global.console;
        let inputs =
            self.files.iter().map(|it| console.check_input(it)).collect::<Result<Vec<_>>>();
        let inputs = inputs.map_err(|error| anyhow!("{error:#}\nNothing was stored."))?;
        if self.create {
            global.create_if_missing(&self.store)?;
        }
        // Kept aside, since closing can fail after all is stored, and a retry would store it twice.
        let mut summary = None;
        let outcome = global.site(&self.store)?.write(|held| {
            summary = Some(self.append(held, console, inputs)?.describe(&self.log));
            Ok(())
        });
        let Some(summary) = summary else { return outcome };
        outcome.map_err(|error| anyhow!("{error:#}\n{summary}"))?;
        console.confirm(summary);
        Ok(())
    }

    fn append(
        &self,
        held: &Held,
        console: &Arc<dyn Console>,
        inputs: Vec<Input>,
    ) -> Result<Stored> {
        warn_of_health(held, &**console)?;
        let log = self.open_log(held).wait()?;
        let settings = match Settings::load(&held.store, &self.log.topic).wait() {
            // Such a store takes no writes, which the first append says better.
            Err(Error::KeysUnknown(_)) => Settings::default(),
            loaded => loaded?,
        };
        let bar = self.progress(&**console, &inputs);

        // Input has its own thread, so that acknowledgements and failures never wait for a quiet
        // pipe. It is not joined, since it may be blocked on one.
        let ((sender, sent), relay) = (sync_channel(MAX_IN_FLIGHT), Relay::default());
        let feeder = Feeder {
            console: console.clone(),
            store: held.store.clone(),
            log,
            compresses: settings.compress == Some(true),
            relay: relay.clone(),
            sender,
        };
        thread::Builder::new().spawn(move || {
            let outcome = inputs.iter().try_for_each(|input| feeder.feed(input));
            let _ = feeder.sender.send(outcome.map(|()| None));
        })?;

        let mut stored = Stored::default();
        let outcome = self.acknowledge(&**console, &sent, &relay, &mut stored, &bar);
        relay.end();
        match outcome {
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

    /// A handle of its own, so that another writer's failure is not taken for ours.
    async fn open_log(&self, held: &Held) -> Result<Log> {
        if let Some(daemon) = &held.daemon {
            daemon.topics.check_unreserved(&self.log.topic)?;
        }
        let name = self.log.to_string();
        match held.store.open_log(&name).await {
            Err(Error::NoSuchLog(_)) => {}
            opened => return Ok(opened?),
        }
        // A store that cannot be written says so best when the log is made.
        let swept = belongings::sweep(&held.store, Some(&self.log.topic)).await;
        let log = held.store.log(&name).await?;
        swept?;
        held.refresh().await.map(|()| log)
    }

    fn acknowledge(
        &self,
        console: &dyn Console,
        sent: &Receiver<Result<Option<Sent>>>,
        relay: &Relay,
        stored: &mut Stored,
        bar: &ProgressBar,
    ) -> Result<()> {
        while let Some(Sent { commit, lines, bytes }) = sent.recv().context("reading stopped")?? {
            let start = relay.wait(commit)?[0];
            stored.start.get_or_insert(start);
            stored.end = start + lines;
            stored.lines += lines;
            stored.bytes += bytes as u64;
            bar.set_position(stored.bytes);
            if self.acks {
                console.print(format!("{}\n", stored.end).as_bytes())?;
            }
        }
        Ok(())
    }

    fn progress(&self, console: &dyn Console, inputs: &[Input]) -> ProgressBar {
        let surroundings = console.surroundings();
        let is_typed = inputs.iter().any(Input::is_stdin) && surroundings.is_input_a_terminal;
        if is_typed {
            console.confirm("Type a record on each line, and Ctrl-D to end.");
        }
        if is_typed || self.acks && surroundings.is_output_a_terminal {
            return ProgressBar::hidden();
        }
        let total = inputs.iter().map(|input| input.bytes).sum::<Option<u64>>();
        let template = match total {
            Some(_) => terminal::BYTES_BAR,
            None => "{spinner} {bytes} stored, {bytes_per_sec}",
        };
        console.progress(template, total)
    }
}

impl Feeder {
    fn feed(&self, input: &Input) -> Result<()> {
        let name = || input.to_string();
        let file = self.console.open_input(input).with_context(name)?;
        let mut source = match self.compresses {
            true => Batches::compressed(file),
            false => Batches::new(file, input.bytes, self.store.bypass_bytes()),
        };
        while let Some(batches) = source.next().with_context(name)? {
            let lines = batches.iter().map(|batch| u64::from(batch.records)).sum();
            let bytes = batches.iter().map(|batch| batch.bytes).sum();
            let append = |commit: Commit, batch: Batch| commit.append(&self.log, batch.entry);
            let commit = batches.into_iter().fold(self.store.commit(), append);
            let commit = self.relay.submit(commit).context("the command has ended")?;
            let _ = self.sender.send(Ok(Some(Sent { commit, lines, bytes })));
            // Before reading, so that two of the longest lines are never in memory at once.
            self.store.ready().wait();
        }
        Ok(())
    }
}

impl Stored {
    fn describe(&self, log: &LogName) -> String {
        let Some(start) = self.start else { return "Nothing was stored.".to_owned() };
        let (bytes, last) = (ByteSize(self.bytes), self.end.0 - 1);
        let at = if start + self.lines == self.end { "at" } else { "among" };
        match self.lines {
            1 => format!("Stored 1 line ({bytes}) in {log}, at offset {start}."),
            lines => {
                format!("Stored {lines} lines ({bytes}) in {log}, {at} offsets {start} to {last}.")
            }
        }
    }
}
