//! Adds to a store what an archive has and the store lacks.
//!
//! What the store has under the same names is compared with the archive, and never replaced. So a
//! second run goes on where the first stopped, with no note of progress kept anywhere.

mod batch;
mod clash;
mod log;

use std::{collections::BTreeSet, io::Read};

use anyhow::{Result, bail, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::ProgressBar;
use stripelog_engine::{Blob, BlobWriter, Error, Log, Retention, Store, Wait};
use stripelog_topics::{LogName, belongings};

use super::{
    Summary,
    frame::Reader,
    node,
    record::{BlobHead, Key, LogHead, MALFORMED, Record},
};
use crate::units;
use batch::Batches;
pub use clash::Clash;
use log::LogCopy;

/// Enough for new logs to share their WAL writes.
const LOGS_MADE_AT_ONCE: usize = 256;

/// An archive of which the heads and keys have been read.
pub struct Archive<R> {
    records: Reader<R>,
    logs: Vec<LogHead>,
    blobs: Vec<BlobHead>,
    keys: Vec<Key>,
}

struct Import<'a, R> {
    store: &'a Store,
    records: Reader<R>,
    batches: Batches<'a>,
    bar: &'a ProgressBar,
    summary: Summary,
}

impl<R: Read> Archive<R> {
    pub fn open(input: R) -> Result<Self> {
        let mut records = Reader::new(input)?;
        let (mut logs, mut blobs, mut keys) = (Vec::<LogHead>::new(), Vec::new(), Vec::new());
        loop {
            match records.next()? {
                Record::Log(head) if head.start <= head.end => logs.push(head),
                Record::Blob(head) => blobs.push(head),
                Record::Key(key) => keys.push(key),
                Record::Done(()) => return Ok(Self { records, logs, blobs, keys }),
                _ => bail!(MALFORMED),
            }
        }
    }

    pub fn topics(&self) -> BTreeSet<String> {
        self.logs.iter().filter_map(|head| LogName::of_log(&head.name)).map(|it| it.topic).collect()
    }

    /// Finds the names that `store` uses for something else, as far as the heads can tell.
    pub fn check(&self, store: &Store) -> Result<()> {
        clash::check(store, &self.logs, &self.blobs, &self.keys)
    }

    /// After a failure, each log holds a prefix of the archive's, and each blob is whole or absent.
    pub fn import(self, store: &Store, bar: &ProgressBar) -> Result<Summary> {
        let Self { records, logs, blobs, keys } = self;
        let lengths = logs.iter().map(|it| it.bytes).chain(blobs.iter().map(|it| it.bytes));
        bar.set_length(lengths.fold(0, u64::saturating_add));
        let summary = Summary { logs: logs.len(), keys: keys.len(), ..Summary::default() };
        let mut import = Import { store, records, batches: Batches::new(store), bar, summary };
        belongings::sweep(store, None).wait()?;
        let copied = import.bodies(&logs, &blobs);
        // What came before a fault in the archive is sound, and worth keeping.
        let settled = import.batches.settle();
        copied.and(settled)?;
        // Last, so that no position points past the data.
        import.keys(keys)?;
        import.records.finish()?;
        Ok(import.summary)
    }
}

/// Retention comes first, since it decides which bands the entries share.
async fn make_log(store: &Store, head: &LogHead) -> Result<Log, Error> {
    let log = store.log(&head.name).await?;
    let info = log.info().await?;
    if info.start == info.end
        && info.retention == Retention::default()
        && info.retention != head.retention()
    {
        log.retain(head.retention()).await?;
    }
    Ok(log)
}

impl<R: Read> Import<'_, R> {
    fn bodies(&mut self, logs: &[LogHead], blobs: &[BlobHead]) -> Result<()> {
        for heads in logs.chunks(LOGS_MADE_AT_ONCE) {
            let making = stream::iter(heads).map(|head| make_log(self.store, head));
            let made: Vec<_> = making.buffered(LOGS_MADE_AT_ONCE).try_collect().wait()?;
            made.into_iter().zip(heads).try_for_each(|(log, head)| self.log(log, head))?;
        }
        blobs.iter().try_for_each(|head| self.blob(head))?;
        loop {
            match self.records.next()? {
                Record::LeftOut(what) => self.summary.left_out.push(what),
                Record::End(()) => return Ok(()),
                _ => bail!(MALFORMED),
            }
        }
    }

    /// Where the node's own keys differ, the store's are the ones in use, and stay.
    fn keys(&mut self, keys: Vec<Key>) -> Result<()> {
        let (mut kept, mut users) = (0, 0);
        for Key { key, value } in keys {
            if node::owns(&key)
                && let Some(old) = self.store.key(&key).wait()?
            {
                kept += usize::from(old != value);
                continue;
            }
            users += usize::from(node::is_user(&key));
            self.batches.add(key.len() + value.len(), |commit| commit.put_key(&key, &value));
            self.batches.send_if_due()?;
        }
        if kept > 0 {
            self.summary.warnings.push(format!(
                "the store keeps its own users, topics' settings and consumers' offsets, and so \
                 differs from the archive in {kept} of them"
            ));
        }
        if users > 0 {
            let users = units::count(users, "user");
            self.summary
                .warnings
                .push(format!("the archive has added {users}; see `stripelog user list`"));
        }
        self.batches.settle()
    }

    fn log(&mut self, log: Log, head: &LogHead) -> Result<()> {
        let mut copy = LogCopy::new(log, head)?;
        loop {
            match self.records.next()? {
                Record::Run(run) => {
                    let entries = run.into_entries()?;
                    self.count(entries.iter().map(|entry| entry.data.len()).sum());
                    copy.entries(&entries, &mut self.batches)?;
                }
                Record::Seal(end) => copy.seal(end, &mut self.batches)?,
                Record::Done(()) => {
                    self.summary.warnings.extend(copy.finish(&mut self.batches)?);
                    return Ok(());
                }
                _ => bail!(MALFORMED),
            }
        }
    }

    fn blob(&mut self, head: &BlobHead) -> Result<()> {
        enum Target {
            Old(Blob),
            New(BlobWriter),
        }
        let mut target = match self.store.blob(&head.name).wait() {
            Err(Error::NoSuchBlob(_)) => Target::New(self.store.blob_writer()),
            found => Target::Old(found?),
        };
        let mut at = 0;
        loop {
            let part = match self.records.next()? {
                Record::Part(part) if at + part.len() as u64 <= head.bytes => part,
                Record::Done(()) if at == head.bytes => break,
                Record::Abandon(()) => return Ok(()),
                _ => bail!(MALFORMED),
            };
            let range = at..at + part.len() as u64;
            at = range.end;
            match &mut target {
                Target::New(writer) => writer.write(&part).wait()?,
                Target::Old(blob) => {
                    let is_same = match blob.read(range).wait() {
                        Err(Error::Lost { .. } | Error::Skipped { .. }) => false,
                        read => read? == part,
                    };
                    ensure!(is_same, clash::describe(&[clash::blob(&head.name)]));
                }
            }
            self.count(part.len());
        }
        self.summary.blobs += 1;
        if let Target::New(writer) = target {
            let unsent = at.min(self.store.bypass_bytes() as u64) as usize;
            self.batches.add(unsent, |commit| commit.finish_blob(&head.name, writer));
        }
        self.batches.send_if_due()
    }

    fn count(&mut self, bytes: usize) {
        self.summary.bytes += bytes as u64;
        self.bar.inc(bytes as u64);
    }
}
