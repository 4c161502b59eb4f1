//! The handle of a store.

use std::{fmt, sync::Arc};

use bytes::Bytes;
use smallvec::smallvec;

use super::{Blob, BlobInfo, BlobWriter, Commit, Link, Log, LogInfo, Pending};
use crate::{
    Error, Latencies, Result, Status,
    catalog::Keys,
    commit::Change,
    format::{LogId, Role},
};

/// An open store: its logs, keys and blobs.
///
/// Clones share one engine. When the last handle of any kind is dropped, the store closes as by
/// [`Store::close`], and that drop blocks until it has.
#[derive(Clone)]
pub struct Store {
    pub(super) link: Arc<Link>,
}

impl Store {
    /// Opens the log of this name, and makes it if there is none.
    pub async fn log(&self, name: &str) -> Result<Log> {
        match self.open_log(name).await {
            Err(Error::NoSuchLog(_)) => {}
            opened => return opened,
        }
        let id = self.link.inbox.new_log_id();
        let create = Change::CreateLog { id, name: name.to_owned(), may_exist: true };
        let id = self.link.submit(smallvec![create], |outputs| LogId(outputs[0])).await?;
        Ok(Log::new(self.link.clone(), id, name))
    }

    /// Makes a log, or fails with [`Error::LogExists`]. It starts at offset 0, even if a deleted
    /// log had the same name.
    pub async fn create_log(&self, name: &str) -> Result<Log> {
        let (commit, log) = self.commit().create_log(name);
        commit.await.map(|_| log)
    }

    /// Opens a log, or fails with [`Error::NoSuchLog`].
    pub async fn open_log(&self, name: &str) -> Result<Log> {
        let wanted = name.to_owned();
        let id = self.link.look(move |parts| {
            parts.catalog.borrow().logs.named(Role::Log, &wanted).ok_or(Error::NoSuchLog(wanted))
        });
        Ok(Log::new(self.link.clone(), id.await?, name))
    }

    /// Lists the logs, in order of name.
    pub async fn logs(&self) -> Result<Vec<LogInfo>> {
        let list = self.link.look(|parts| {
            Ok(parts.catalog.borrow().logs.with_prefix(Role::Log, "").map(LogInfo::of).collect())
        });
        list.await
    }

    /// Begins a commit of several changes, which takes effect whole or not at all.
    pub fn commit(&self) -> Commit {
        Commit::new(self.link.clone())
    }

    async fn with_keys<T: Send + 'static>(
        &self,
        look: impl FnOnce(&Keys) -> T + Send + 'static,
    ) -> Result<T> {
        let reply = self.link.look(move |parts| match &parts.condition.lost_tail {
            Some(cause) => Err(Error::KeysUnknown(cause.clone())),
            None => Ok(look(&parts.catalog.borrow().keys)),
        });
        reply.await
    }

    /// The value of a key.
    pub async fn key(&self, key: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        let key = key.as_ref().to_vec();
        self.with_keys(move |keys| keys.get(&key).cloned()).await
    }

    /// The keys that start with `prefix` and their values, in order of key, as of one moment.
    pub async fn keys(&self, prefix: impl AsRef<[u8]>) -> Result<Vec<(Bytes, Bytes)>> {
        let prefix = prefix.as_ref().to_vec();
        let pair = |(key, value): (&Bytes, &Bytes)| (key.clone(), value.clone());
        self.with_keys(move |keys| keys.with_prefix(&prefix).map(pair).collect()).await
    }

    /// Sets a key.
    pub fn put_key(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Pending<()> {
        self.commit().put_key(key, value).submit_as(drop)
    }

    /// Sets a key if its value is `expected`, where `None` stands for an absent key. Else fails
    /// with [`Error::KeyMismatch`].
    pub fn put_key_if(
        &self,
        key: impl AsRef<[u8]>,
        expected: Option<&[u8]>,
        value: impl AsRef<[u8]>,
    ) -> Pending<()> {
        self.commit().expect_key(&key, expected).put_key(key, value).submit_as(drop)
    }

    /// Deletes a key, if it exists.
    pub fn delete_key(&self, key: impl AsRef<[u8]>) -> Pending<()> {
        self.commit().delete_key(key).submit_as(drop)
    }

    /// Stores a blob that is all in memory. Fails with [`Error::BlobExists`] if the name is taken.
    pub fn put_blob(&self, name: &str, data: impl Into<Bytes>) -> Pending<()> {
        self.commit().put_blob(name, data).submit_as(drop)
    }

    /// Begins a blob of any length, which gets its name when it is finished.
    pub fn blob_writer(&self) -> BlobWriter {
        BlobWriter::new(self.link.clone())
    }

    /// Opens a blob, or fails with [`Error::NoSuchBlob`].
    pub async fn blob(&self, name: &str) -> Result<Blob> {
        Blob::open(self.link.clone(), name).await
    }

    /// Lists the blobs whose names start with `prefix`, in order of name.
    pub async fn blobs(&self, prefix: &str) -> Result<Vec<BlobInfo>> {
        let prefix = prefix.to_owned();
        let list = self.link.look(move |parts| {
            let catalog = parts.catalog.borrow();
            let blobs = catalog.logs.with_prefix(Role::Blob, &prefix);
            Ok(blobs.map(|blob| BlobInfo { name: blob.name.clone(), bytes: blob.end.0 }).collect())
        });
        list.await
    }

    /// Deletes a blob. Handles that are open go on reading it.
    pub fn delete_blob(&self, name: &str) -> Pending<()> {
        self.commit().delete_blob(name).submit_as(drop)
    }

    /// Waits until the commits that have no answer yet take less than an eighth of the memory
    /// budget. Await it before each commit to keep many in flight without counting them.
    pub async fn ready(&self) {
        self.link.inbox.ready().await;
    }

    /// The length from which an entry goes straight to the HDDs, and costs the SSDs almost nothing.
    pub fn bypass_bytes(&self) -> usize {
        self.link.bypass_bytes
    }

    /// Puts every commit submitted so far on the HDDs, and frees the space that trims and deletions
    /// have emptied. Durability does not need this; the store also does it by itself.
    pub async fn flush(&self) -> Result<()> {
        self.settle().await;
        self.link.run(async |parts| parts.flush().await).await
    }

    /// Waits until the commits submitted so far are durable or have failed.
    pub async fn settle(&self) {
        // While commits are refused this fails at once, and the checkpoint will say why.
        let _ = self.link.submit(smallvec![Change::Barrier], drop).await;
    }

    /// Reports on disks, space and write amplification.
    pub async fn status(&self) -> Result<Status> {
        self.link.look(|parts| Ok(parts.status())).await
    }

    /// How long the appends since it was opened took, from being submitted to being durable.
    pub fn append_latencies(&self) -> Latencies {
        self.link.inbox.latencies()
    }

    /// Finishes the commits submitted so far, flushes, and unlocks the disks. Other handles, and
    /// reads under way, then get [`Error::Closed`].
    ///
    /// If it fails, acknowledged commits are still durable, and the next opening replays them.
    pub async fn close(&self) -> Result<()> {
        self.link.inbox.close().await.unwrap_or_else(|_| Err(Error::stopped()))
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").finish_non_exhaustive()
    }
}
