//! One partition's pieces, as they are added, merged, saved and given up.

use std::{io, ops::Range, sync::Arc, time::Duration};

use stripelog_engine::{Log, TimeRange};
use tokio::{sync::watch, time::Instant};

use super::{policy, saved::Saved, view::View, workers::Workers};
use crate::{
    metrics::{Metrics, Share},
    piece::Piece,
};

/// How long a piece stays only in memory at most. A crash costs no more than indexing it again.
const MAX_UNSAVED_AGE: Duration = Duration::from_secs(600);

pub struct Shelf {
    pieces: Vec<Arc<Piece>>,
    end: u64,
    saved: Saved,
    workers: Arc<Workers>,
    view: watch::Sender<View>,
    /// A piece of this size costs the SSDs nothing to save.
    bypass_bytes: usize,
    unsaved_since: Option<Instant>,
    /// Whether the store has pieces that have been replaced.
    is_superseded: bool,
    partitions: Share,
    count: Share,
    saved_bytes: Share,
    unsaved_bytes: Share,
}

impl Shelf {
    pub fn new(
        saved: Saved,
        bypass_bytes: usize,
        workers: Arc<Workers>,
        metrics: &Metrics,
        view: watch::Sender<View>,
    ) -> Self {
        Self {
            pieces: Vec::new(),
            end: 0,
            saved,
            bypass_bytes: bypass_bytes.min(workers.budget.piece / 4),
            workers,
            view,
            unsaved_since: None,
            is_superseded: false,
            partitions: Share::of(&metrics.partitions),
            count: Share::of(&metrics.pieces),
            saved_bytes: Share::of(&metrics.saved_bytes),
            unsaved_bytes: Share::of(&metrics.unsaved_bytes),
        }
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn find(&self, is_it: impl Fn(&Piece) -> bool) -> Vec<Arc<Piece>> {
        self.pieces.iter().filter(|piece| is_it(piece)).cloned().collect()
    }

    fn publish(&mut self) {
        let bytes = |is_saved| {
            let pieces = self.pieces.iter().filter(|piece| piece.is_saved() == is_saved);
            pieces.map(|piece| piece.description.bytes()).sum()
        };
        self.saved_bytes.set(bytes(true));
        self.unsaved_bytes.set(bytes(false));
        self.count.set(self.pieces.len());
        self.partitions.set(usize::from(!self.pieces.is_empty()));
        let since = self.unsaved_since.unwrap_or_else(Instant::now);
        self.unsaved_since = (self.unsaved_bytes.own() > 0).then_some(since);
        self.view.send_modify(|view| (view.pieces, view.end) = (self.pieces[..].into(), self.end));
    }

    pub fn set_stalled(&self, is_stalled: bool) {
        self.view.send_if_modified(|view| {
            std::mem::replace(&mut view.is_stalled, is_stalled) != is_stalled
        });
    }

    fn replace_all(&mut self, pieces: Vec<Arc<Piece>>) {
        self.end = pieces.last().map_or(0, |piece| piece.description.end);
        self.pieces = pieces;
        self.publish();
    }

    /// Takes up the saved index. False if it is of no use.
    pub async fn load(&mut self) -> stripelog_engine::Result<bool> {
        let pieces = self.saved.load(&self.workers.cache).await?;
        Ok(pieces.map(|pieces| self.replace_all(pieces)).is_some())
    }

    pub fn forget_all(&mut self) {
        self.replace_all(Vec::new());
    }

    pub async fn delete_saved(&mut self) -> io::Result<()> {
        self.saved.clear().await.map_err(io::Error::other)
    }

    /// Forgets the pieces of trimmed records. True if any was saved.
    pub fn forget_before(&mut self, start: u64) -> bool {
        let expired = self.pieces.partition_point(|piece| piece.description.end <= start);
        let was_saved = self.pieces.drain(..expired).any(|piece| piece.is_saved());
        if expired > 0 || start > self.end {
            self.end = self.end.max(start);
            self.publish();
        }
        was_saved || expired > 0 && self.is_superseded
    }

    pub async fn delete_saved_before(&mut self, start: u64) -> io::Result<()> {
        self.saved.expire(start).await.map_err(io::Error::other)
    }

    pub fn push(&mut self, piece: Arc<Piece>) {
        self.end = piece.description.end;
        self.pieces.push(piece);
        self.publish();
    }

    /// Puts `new` in the place of `parts`, unless some have been given up meanwhile.
    pub fn replace(&mut self, parts: &[Arc<Piece>], new: Vec<Arc<Piece>>) {
        let ids = |pieces: &[Arc<Piece>]| Vec::from_iter(pieces.iter().map(|piece| piece.id));
        let start = self.pieces.iter().position(|piece| piece.id == parts[0].id);
        let run = start.map(|start| start..start + parts.len());
        if let Some(run) =
            run.filter(|run| self.pieces.get(run.clone()).map(ids) == Some(ids(parts)))
        {
            self.is_superseded |= parts[0].is_saved();
            self.pieces.splice(run, new);
            self.publish();
        }
    }

    /// Where the pieces at the end start that are only in memory.
    fn unsaved_tail(&self) -> usize {
        self.pieces.iter().rposition(|piece| piece.is_saved()).map_or(0, |at| at + 1)
    }

    fn run_to_merge(&self, among: Range<usize>) -> Option<Vec<Arc<Piece>>> {
        let pieces = &self.pieces[among];
        let described = Vec::from_iter(pieces.iter().map(|piece| &piece.description));
        Some(pieces[policy::run_to_merge(&described, self.workers.budget.piece)?].to_vec())
    }

    /// Saved pieces that are worth merging. One that is partly trimmed is left to expire.
    pub fn saved_run_to_merge(&self, start: u64) -> Option<Vec<Arc<Piece>>> {
        let saved = &self.pieces[..self.pieces.iter().take_while(|piece| piece.is_saved()).count()];
        self.run_to_merge(
            saved.partition_point(|piece| piece.description.start < start)..saved.len(),
        )
    }

    async fn merge(&mut self, parts: &[Arc<Piece>]) -> io::Result<()> {
        let merged = self.workers.merge(parts).await?;
        self.replace(parts, vec![merged]);
        Ok(())
    }

    /// Indexes the records of `piece` anew.
    pub async fn rebuild(&mut self, piece: Arc<Piece>, log: &Log) -> io::Result<()> {
        let (mut rest, mut new) = (piece.description.start..piece.description.end, Vec::new());
        while !rest.is_empty() {
            let mut built = self.workers.build(log, rest.clone(), TimeRange::ALL).await?.piece;
            rest.start = built.description.end.min(rest.end);
            built.description.end = rest.start;
            new.push(Piece::in_memory(built, &self.workers.cache));
        }
        self.replace(&[piece], new);
        Ok(())
    }

    /// The pieces at the end that are too small to save one by one.
    fn small_tail(&self) -> Range<usize> {
        let is_small = |piece: &&Arc<Piece>| piece.description.bytes() < self.bypass_bytes;
        let small = self.pieces[self.unsaved_tail()..].iter().rev().take_while(is_small).count();
        self.pieces.len() - small..self.pieces.len()
    }

    /// Keeps the pieces in memory few.
    pub async fn merge_small(&mut self) -> io::Result<()> {
        while let Some(parts) = self.run_to_merge(self.small_tail()) {
            self.merge(&parts).await?;
        }
        Ok(())
    }

    /// Whether the pieces of all partitions that are only in memory take all that they may.
    pub fn is_memory_full(&self) -> bool {
        self.unsaved_bytes.all() >= self.workers.budget.unsaved
    }

    pub fn should_save(&self) -> bool {
        let (own, half) = (self.unsaved_bytes.own(), self.workers.budget.unsaved / 2);
        // Those below their share of one half, and those that outgrew it before that half was full,
        // together stay within the budget.
        let is_crowding =
            self.unsaved_bytes.all() >= half && own >= half / self.partitions.all().max(1);
        let has_large = self.small_tail().start > self.unsaved_tail();
        self.unsaved_since.is_some_and(|since| {
            has_large
                || own >= 2 * self.bypass_bytes
                || is_crowding
                || self.is_superseded
                || since.elapsed() >= MAX_UNSAVED_AGE
        })
    }

    /// Saves what is only in memory, with the small pieces at the end as one.
    pub async fn save(&mut self) -> io::Result<()> {
        if self.unsaved_since.is_none() {
            return Ok(());
        }
        let small = self.pieces[self.small_tail()].to_vec();
        let bytes: usize = small.iter().map(|piece| piece.description.bytes()).sum();
        if small.len() > 1 && bytes <= self.workers.budget.piece {
            self.merge(&small).await?;
        }
        self.saved.save(&self.pieces).await.map_err(io::Error::other)?;
        for piece in self.pieces.iter_mut().filter(|piece| !piece.is_saved()) {
            let opened = self.saved.open(piece.description.clone(), &self.workers.cache).await;
            *piece = opened.map_err(io::Error::other)?;
        }
        self.is_superseded = false;
        self.publish();
        Ok(())
    }
}
