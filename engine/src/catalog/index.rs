//! The resident edge of a log's index. Only checkpoints change it.
//!
//! The index is a tree that only grows to the right. Full runs of pieces are folded into pages in
//! bands, so memory holds one piece for each sealed segment and a few for the open one.

use std::{collections::VecDeque, ops::Range};

use crate::format::{IndexChange, LogId, Malformed, Offset, Piece};

#[derive(Default)]
pub(crate) struct Index {
    pieces: VecDeque<Piece>,
    /// Pieces that end at or before this, at any height, have given their space back.
    released: Offset,
    /// The length of the entries that have not.
    held_bytes: u64,
    /// Pieces from here on are not in the checkpoint chain yet.
    unsaved_from: Option<Offset>,
    /// Segments that end at or before this are one piece each.
    folded_to: Offset,
}

impl Index {
    pub fn len(&self) -> usize {
        self.pieces.len()
    }

    pub fn released(&self) -> Offset {
        self.released
    }

    pub fn held_bytes(&self) -> u64 {
        self.held_bytes
    }

    /// The offset after its last piece, if it has any.
    pub fn end(&self) -> Option<Offset> {
        self.pieces.back().map(Piece::end)
    }

    fn position(&self, offset: Offset) -> usize {
        self.pieces.partition_point(|piece| piece.end() <= offset)
    }

    /// The pieces that end after `offset`, in order.
    pub fn after(&self, offset: Offset) -> impl Iterator<Item = &Piece> {
        self.pieces.range(self.position(offset)..)
    }

    fn note_unsaved(&mut self, from: Offset) {
        self.unsaved_from = Some(self.unsaved_from.map_or(from, |earlier| earlier.min(from)));
    }

    pub fn push(&mut self, piece: Piece) {
        self.note_unsaved(piece.start());
        self.held_bytes = self.held_bytes.saturating_add(piece.bytes);
        self.pieces.push_back(piece);
    }

    /// Notes that a segment ends at `end`, unless all of it was trimmed before it was flushed.
    pub fn seal(&mut self, end: Offset) {
        let last = self.position(end).checked_sub(1).map(|last| &mut self.pieces[last]);
        if let Some(piece) = last.filter(|piece| piece.end() == end && !piece.ends_segment) {
            piece.ends_segment = true;
            let start = piece.start();
            self.note_unsaved(start);
        }
    }

    pub fn release(&mut self, up_to: Offset, entry_bytes: u64) {
        self.released = up_to;
        self.held_bytes = self.held_bytes.saturating_sub(entry_bytes);
        self.pieces.drain(..self.position(up_to));
    }

    /// The runs of pieces that should each become a page: all of a sealed segment, or `fanout` of
    /// one height in the open one.
    pub fn folds(&mut self, fanout: usize) -> Vec<Vec<Piece>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        let mut next = self.position(self.folded_to);
        for (last, piece) in
            self.pieces.iter().enumerate().skip(next).filter(|(_, it)| it.ends_segment)
        {
            let segment = std::mem::replace(&mut next, last + 1)..next;
            if segment.len() > 1 {
                runs.push(segment);
            } else if runs.is_empty() {
                self.folded_to = piece.end();
            }
        }
        while next + fanout <= self.pieces.len() {
            let height = self.pieces[next].height;
            let alike = self.pieces.range(next..next + fanout);
            let alike = alike.take_while(|piece| piece.height == height).count();
            if alike == fanout {
                runs.push(next..next + fanout);
            }
            next += alike;
        }
        runs.into_iter().map(|run| self.pieces.range(run).cloned().collect()).collect()
    }

    /// Puts a page in the place of the pieces under it.
    pub fn fold(&mut self, page: Piece) {
        let under = self.position(page.start())..self.position(page.end());
        self.note_unsaved(page.start());
        self.pieces.drain(under.clone());
        self.pieces.insert(under.start, page);
        self.pieces.shrink_to(2 * self.pieces.len());
    }

    /// What changed since the last call, or everything.
    pub fn take_change(&mut self, id: LogId, all: bool) -> IndexChange {
        let from = self.unsaved_from.take();
        let from = if all { Some(Offset(0)) } else { from };
        IndexChange {
            id: id.0,
            released: self.released.0,
            held_bytes: self.held_bytes,
            pieces: from.into_iter().flat_map(|from| self.after(from)).cloned().collect(),
        }
    }

    pub fn load(&mut self, change: IndexChange) -> Result<(), Malformed> {
        if !Piece::are_sound(&change.pieces) {
            return Err(Malformed("index"));
        }
        if let Some(first) = change.pieces.first() {
            self.pieces.truncate(self.position(first.start()));
        }
        self.pieces.extend(change.pieces);
        self.held_bytes = change.held_bytes;
        self.release(Offset(change.released), 0);
        Ok(())
    }
}
