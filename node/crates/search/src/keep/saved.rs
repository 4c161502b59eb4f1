//! A partition's index in the store: a commit point, and for each piece a blob and a key of one name.

use std::{collections::BTreeSet, sync::Arc};

use futures_util::future::try_join_all;
use prost::Message;
use stripelog_engine::{Commit, Error, Log, Offset, Result, Store};
use stripelog_topics::belongings;

use crate::piece::{Cache, Description, Piece};

/// Stands for how pieces are laid out and how text is split. An index of another format is built again.
const FORMAT: u32 = 1;
const DELETIONS_PER_COMMIT: usize = 10_000;

#[derive(Message)]
struct CommitPoint {
    #[prost(uint32, tag = "1")]
    format: u32,
    /// The pieces cover the log from its start up to here.
    #[prost(uint64, tag = "2")]
    end: u64,
}

pub struct Saved {
    store: Store,
    log: Log,
    /// The key of the commit point, and what the names of the pieces start with.
    root: String,
    /// The names of the blobs. Not known at first, nor after a commit has failed.
    blobs: Option<BTreeSet<String>>,
}

impl Saved {
    pub fn new(store: Store, topic: &str, partition: u32, log: Log) -> Self {
        Self { store, log, root: belongings::of_partition(topic, partition, "index"), blobs: None }
    }

    fn name(&self, Description { start, end, .. }: &Description) -> String {
        format!("{}/{start}-{end}", self.root)
    }

    pub async fn open(&self, description: Description, cache: &Arc<Cache>) -> Result<Arc<Piece>> {
        let blob = self.store.blob(&self.name(&description)).await?;
        Ok(Piece::in_blob(description, blob, cache))
    }

    /// The pieces in order. `None` unless they make up an index of this log, which an import of part of a
    /// store, or a salvage, may have spoiled.
    pub async fn load(&self, cache: &Arc<Cache>) -> Result<Option<Vec<Arc<Piece>>>> {
        let keys = self.store.keys(&self.root).await?;
        let Some(((_, point), described)) = keys.split_first() else { return Ok(Some(Vec::new())) };
        let described = described.iter().map(|(_, value)| Description::decode(&value[..]).ok());
        let (Ok(point), Some(mut pieces)) =
            (CommitPoint::decode(&point[..]), described.collect::<Option<Vec<_>>>())
        else {
            return Ok(None);
        };
        pieces.sort_by_key(|piece| piece.start);
        let log = self.log.info().await?;
        let covered = pieces.iter().try_fold(log.start.0, |covered, piece| {
            (piece.start <= covered && piece.start < piece.end).then_some(covered.max(piece.end))
        });
        if point.format != FORMAT
            || !covered.is_some_and(|covered| (point.end..=log.end.0).contains(&covered))
            || !pieces.is_sorted_by(|left, right| left.end <= right.start)
        {
            return Ok(None);
        }
        match try_join_all(pieces.into_iter().map(|piece| self.open(piece, cache))).await {
            Err(Error::NoSuchBlob(_)) => Ok(None),
            opened => opened.map(Some),
        }
    }

    /// It fails if the log is gone, so nothing is ever left for another log of the same name.
    fn commit(&self) -> Commit {
        self.store.commit().trim(&self.log, Offset(0))
    }

    async fn take_blobs(&mut self) -> Result<BTreeSet<String>> {
        match self.blobs.take() {
            Some(blobs) => Ok(blobs),
            None => Ok(self.store.blobs(&self.root).await?.into_iter().map(|it| it.name).collect()),
        }
    }

    /// Makes `pieces` the index, in one commit.
    pub async fn save(&mut self, pieces: &[Arc<Piece>]) -> Result<()> {
        let (mut obsolete, mut kept) = (self.take_blobs().await?, BTreeSet::new());
        let mut commit = self.commit();
        for piece in pieces {
            let name = self.name(&piece.description);
            let exists = obsolete.remove(&name);
            if let Some(bytes) = piece.unsaved() {
                commit = if exists { commit.delete_blob(&name) } else { commit };
                commit =
                    commit.put_blob(&name, bytes).put_key(&name, piece.description.encode_to_vec());
            }
            kept.insert(name);
        }
        let point =
            CommitPoint { format: FORMAT, end: pieces.last().map_or(0, |it| it.description.end) };
        let commit =
            obsolete.iter().fold(commit, |commit, name| commit.delete_blob(name).delete_key(name));
        commit.put_key(&self.root, point.encode_to_vec()).await?;
        self.blobs = Some(kept);
        Ok(())
    }

    /// Deletes the pieces that end by `start`. It only deletes, so it works on a full store.
    pub async fn expire(&mut self, start: u64) -> Result<()> {
        let end_of = |name: &str| name.rsplit('-').next()?.parse::<u64>().ok();
        let blobs = self.take_blobs().await?.into_iter();
        let (expired, kept): (BTreeSet<_>, _) =
            blobs.partition(|it| end_of(it).is_none_or(|end| end <= start));
        for names in Vec::from_iter(expired).chunks(DELETIONS_PER_COMMIT) {
            names
                .iter()
                .fold(self.commit(), |commit, it| commit.delete_blob(it).delete_key(it))
                .await?;
        }
        self.blobs = Some(kept);
        Ok(())
    }

    /// Deletes everything, the commit point first.
    pub async fn clear(&mut self) -> Result<()> {
        for keys in self.store.keys(&self.root).await?.chunks(DELETIONS_PER_COMMIT) {
            keys.iter().fold(self.commit(), |commit, (key, _)| commit.delete_key(key)).await?;
        }
        self.blobs = None;
        self.expire(u64::MAX).await
    }
}
