//! Writes what a store has into an archive, and names what it has lost.

use anyhow::Result;
use indicatif::ProgressBar;
use stripelog_engine::{Entry, Error, Log, Offset, Store, Wait};

use super::{
    Summary,
    frame::Writer,
    record::{BlobHead, ENTRY_OVERHEAD_BYTES, Key, LogHead, PART_BYTES, Record, Run},
    walk::Walk,
};
use crate::units;

/// A blob is fetched in longer pieces than a frame takes, so that all its disks work at once.
const BLOB_READ_BYTES: u64 = 16 << 20;

struct Export<'a, F> {
    store: &'a Store,
    archive: Writer<F>,
    bar: &'a ProgressBar,
    summary: Summary,
}

/// Exports `only` these logs, or else all logs, keys and blobs.
pub fn export(
    store: &Store,
    only: Option<Vec<Log>>,
    bar: &ProgressBar,
    output: impl FnMut(&[u8]) -> Result<()>,
) -> Result<Summary> {
    let mut export = Export { store, archive: Writer::new(output), bar, summary: <_>::default() };
    let is_whole = only.is_none();
    let (logs, blobs) = match only {
        Some(logs) => (logs, Vec::new()),
        None => {
            let logs = store.logs().wait()?.into_iter().map(|it| store.open_log(&it.name).wait());
            (logs.collect::<Result<_, _>>()?, store.blobs("").wait()?)
        }
    };
    let heads = logs.iter().map(|log| export.log_head(log)).collect::<Result<Vec<_>>>()?;
    for blob in &blobs {
        export
            .archive
            .put(Record::Blob(BlobHead { name: blob.name.clone(), bytes: blob.bytes }))?;
    }
    export.keys(is_whole)?;
    export.archive.put(Record::Done(()))?;

    bar.set_length(heads.iter().map(|it| it.bytes).chain(blobs.iter().map(|it| it.bytes)).sum());
    logs.iter().zip(&heads).try_for_each(|(log, head)| export.log_body(log, head))?;
    blobs.iter().try_for_each(|blob| export.blob_body(&blob.name))?;
    for what in &export.summary.left_out {
        export.archive.put(Record::LeftOut(what.clone()))?;
    }
    export.archive.put(Record::End(()))?;
    Ok(export.summary)
}

impl<F: FnMut(&[u8]) -> Result<()>> Export<'_, F> {
    fn log_head(&mut self, log: &Log) -> Result<LogHead> {
        let info = log.info().wait()?;
        let first = Walk::new(log, info.start..info.end).next()?;
        let head = LogHead::of(info, first.as_ref());
        self.archive.put(Record::Log(head.clone()))?;
        self.summary.logs += 1;
        Ok(head)
    }

    fn keys(&mut self, are_wanted: bool) -> Result<()> {
        match self.store.keys("").wait() {
            Ok(keys) if are_wanted => {
                self.summary.keys = keys.len();
                for (key, value) in keys {
                    self.archive.put(Record::Key(Key { key, value }))?;
                }
            }
            Ok(_) => {}
            // The logs may have lost their ends too, and only this tells.
            Err(Error::KeysUnknown(cause)) => {
                let keys = if are_wanted { "all keys, and " } else { "" };
                self.summary.left_out.push(format!("{keys}any of the latest commits: {cause}"));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    fn log_body(&mut self, log: &Log, head: &LogHead) -> Result<()> {
        let sealed = log.segments().wait()?.into_iter().filter(|segment| segment.is_sealed);
        let mut seals = sealed.map(|segment| segment.offsets.end).peekable();
        let mut walk = Walk::new(log, Offset(head.start)..Offset(head.end));
        let (mut run, mut run_bytes) = (Vec::<Entry>::new(), 0);
        loop {
            let entry = walk.next()?;
            let at = entry.as_ref().map_or(Offset(u64::MAX), |entry| entry.offset);
            let is_sealed = seals.peek().is_some_and(|&end| end <= at);
            if run
                .last()
                .is_some_and(|last| last.end() != at || is_sealed || run_bytes >= PART_BYTES)
            {
                self.count(run.iter().map(|entry| entry.data.len()).sum());
                self.archive.put(Record::Run(Run::of(std::mem::take(&mut run))))?;
                run_bytes = 0;
            }
            while let Some(end) = seals.next_if(|&end| end <= at) {
                self.archive.put(Record::Seal(end.0))?;
            }
            let Some(entry) = entry else { break };
            run_bytes += entry.data.len() + ENTRY_OVERHEAD_BYTES;
            run.push(entry);
        }
        let lost = walk.lost.iter().map(|it| format!("{} of {:?}", units::offsets(it), head.name));
        self.summary.left_out.extend(lost);
        self.archive.put(Record::Done(()))
    }

    fn blob_body(&mut self, name: &str) -> Result<()> {
        let blob = self.store.blob(name).wait()?;
        for at in (0..blob.len()).step_by(BLOB_READ_BYTES as usize) {
            let bytes = match blob.read(at..blob.len().min(at + BLOB_READ_BYTES)).wait() {
                Err(Error::Lost { .. } | Error::Skipped { .. }) => {
                    self.summary.left_out.push(format!("the blob {name:?}, part of which is lost"));
                    return self.archive.put(Record::Abandon(()));
                }
                read => read?,
            };
            for part in bytes.chunks(PART_BYTES) {
                self.archive.put(Record::Part(bytes.slice_ref(part)))?;
                self.count(part.len());
            }
        }
        self.summary.blobs += 1;
        self.archive.put(Record::Done(()))
    }

    fn count(&mut self, bytes: usize) {
        self.summary.bytes += bytes as u64;
        self.bar.inc(bytes as u64);
    }
}
