//! Writes what a store has into an archive, and names what it has lost.

use std::collections::HashSet;

use anyhow::Result;
use indicatif::ProgressBar;
use stripelog_engine::{Bytes, Entry, Error, Log, Offset, Store, Wait};
use stripelog_topics::LogName;

use super::{
    Summary,
    frame::Writer,
    node,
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

/// Exports `only` these logs, or else all logs, keys and blobs. Others may be writing meanwhile.
pub fn export(
    store: &Store,
    only: Option<Vec<Log>>,
    bar: &ProgressBar,
    output: impl FnMut(&[u8]) -> Result<()>,
) -> Result<Summary> {
    let mut export = Export { store, archive: Writer::new(output), bar, summary: <_>::default() };
    let is_whole = only.is_none();
    // Before the logs' ends are noted, so that no position points past them.
    let keys = export.known_keys(is_whole)?;
    let (mut logs, mut blobs) = (only.unwrap_or_default(), Vec::new());
    if is_whole {
        for info in store.logs().wait()? {
            logs.extend(unless_deleted(store.open_log(&info.name).wait().map_err(Into::into))?);
        }
        blobs.extend(store.blobs("").wait()?.into_iter().filter(|blob| !node::owns(&blob.name)));
    }
    let mut heads = Vec::new();
    for log in &logs {
        heads.extend(unless_deleted(export.log_head(log))?.map(|head| (log, head)));
    }
    for blob in &blobs {
        export
            .archive
            .put(Record::Blob(BlobHead { name: blob.name.clone(), bytes: blob.bytes }))?;
    }
    export.keys(keys, heads.iter().map(|(_, head)| head), is_whole)?;
    export.archive.put(Record::Done(()))?;

    bar.set_length(heads.iter().map(|it| it.1.bytes).chain(blobs.iter().map(|it| it.bytes)).sum());
    for (log, head) in &heads {
        if unless_deleted(export.log_body(log, head))?.is_none() {
            let warning = format!(
                "{:?} was deleted meanwhile, so the archive has only part of it",
                head.name
            );
            export.summary.warnings.push(warning);
        }
        export.archive.put(Record::Done(()))?;
    }
    blobs.iter().try_for_each(|blob| export.blob_body(&blob.name))?;
    for what in &export.summary.left_out {
        export.archive.put(Record::LeftOut(what.clone()))?;
    }
    export.archive.put(Record::End(()))?;
    Ok(export.summary)
}

fn unless_deleted<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.downcast_ref(), Some(Error::NoSuchLog(_))) => Ok(None),
        outcome => outcome.map(Some),
    }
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

    fn known_keys(&mut self, are_all_wanted: bool) -> Result<Vec<(Bytes, Bytes)>> {
        match self.store.keys("").wait() {
            // The logs may have lost their ends too, and only this tells.
            Err(Error::KeysUnknown(cause)) => {
                let keys = if are_all_wanted { "all keys, and " } else { "" };
                self.summary.left_out.push(format!("{keys}any of the latest commits: {cause}"));
                Ok(Vec::new())
            }
            keys => Ok(keys?),
        }
    }

    fn keys<'a>(
        &mut self,
        keys: Vec<(Bytes, Bytes)>,
        logs: impl Iterator<Item = &'a LogHead>,
        is_whole: bool,
    ) -> Result<()> {
        let logs: Vec<_> = logs.filter_map(|head| LogName::of_log(&head.name)).collect();
        let companions: HashSet<_> = logs.iter().flat_map(node::companions).collect();
        for (key, value) in keys {
            if node::companion_of(&key).is_some_and(|it| companions.contains(&it))
                || is_whole && (node::is_user(&key) || !node::owns(&key))
            {
                self.archive.put(Record::Key(Key { key, value }))?;
                self.summary.keys += 1;
            }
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
        Ok(())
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
