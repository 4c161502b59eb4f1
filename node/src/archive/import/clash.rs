//! Names that the store uses for something other than what the archive has.

use anyhow::{Result, ensure};
use stripelog_engine::{Error, Log, Offset, Retention, Store, Wait};

use crate::archive::{
    node,
    record::{BlobHead, Fingerprint, Key, LogHead},
    walk::Walk,
};

const MOST_NAMED: usize = 10;

pub fn log(name: &str) -> String {
    format!("the log {name:?}")
}

pub fn blob(name: &str) -> String {
    format!("the blob {name:?}")
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Clash(String);

pub fn describe(clashes: &[String]) -> Clash {
    let mut names = clashes[..clashes.len().min(MOST_NAMED)].join(", ");
    if clashes.len() > MOST_NAMED {
        names += &format!(" and {} more", clashes.len() - MOST_NAMED);
    }
    Clash(format!(
        "the store and the archive differ in {names}, or do not overlap there, and an import \
         replaces nothing; import into a new store"
    ))
}

pub fn check(store: &Store, logs: &[LogHead], blobs: &[BlobHead], keys: &[Key]) -> Result<()> {
    let mut clashes = Vec::new();
    for head in logs {
        let is_clash = match store.open_log(&head.name).wait() {
            Err(Error::NoSuchLog(_)) => false,
            opened => !may_be_copy(&opened?, head)?,
        };
        clashes.extend(is_clash.then(|| log(&head.name)));
    }
    for head in blobs {
        let is_clash = match store.blob(&head.name).wait() {
            Err(Error::NoSuchBlob(_)) => false,
            opened => opened?.len() != head.bytes,
        };
        clashes.extend(is_clash.then(|| blob(&head.name)));
    }
    for Key { key, value } in keys.iter().filter(|it| !node::owns(&it.key)) {
        let is_clash = store.key(key).wait()?.is_some_and(|old| old != value);
        clashes.extend(is_clash.then(|| format!("the key \"{}\"", key.escape_ascii())));
    }
    ensure!(clashes.is_empty(), describe(&clashes));
    Ok(())
}

/// Whether the log has records, readable or not.
pub fn has_records(log: &Log) -> Result<bool> {
    let info = log.info().wait()?;
    let mut walk = Walk::new(log, info.start..info.end);
    Ok(walk.next()?.is_some() || !walk.lost.is_empty())
}

fn may_be_copy(log: &Log, head: &LogHead) -> Result<bool> {
    let info = log.info().wait()?;
    if !has_records(log)? {
        // Past the archive's first entry, it can only be a copy that has expired.
        let has_room = head.first.is_none_or(|first| info.end.0 <= first.offset);
        return Ok(has_room || info.retention != Retention::default());
    }
    let overlaps = |first: &Fingerprint| first.offset < info.end.0 && info.start.0 < head.end;
    let Some(first) = head.first.filter(overlaps) else { return Ok(false) };
    let from = Offset(first.offset.max(head.start));
    // Where it has been trimmed further than the archive's, only the bodies can tell.
    if from < info.start {
        return Ok(true);
    }
    let entry = Walk::new(log, from.min(info.end)..info.end).next()?;
    Ok(entry.is_some_and(|entry| Fingerprint::of(&entry) == first))
}
