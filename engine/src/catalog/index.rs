//! The resident edge of a log's index. Only checkpoints change it.
//!
//! The index is a tree that only grows to the right. Full runs of pieces are folded into pages in
//! bands, so memory holds one piece for each sealed segment and a few for the open one.

use std::ops::Range;

use bytes::Bytes;
use prost::Message;

use super::packed::Packed;
use crate::format::{IndexChange, LogId, Malformed, Offset, Piece};

#[derive(Default)]
pub(crate) struct Index {
    pieces: Packed,
    /// Pieces that end at or before this, at any height, have given their space back.
    released: Offset,
    /// The length of the entries that have not.
    held_bytes: u64,
    /// Pieces from here on are not in the checkpoint chain yet.
    unsaved_from: Option<Offset>,
    /// Nor are the pieces that end at these.
    rewritten: Vec<Offset>,
    /// Segments that end at or before this are one piece each.
    folded_to: Offset,
}

impl Index {
    pub fn memory_bytes(&self) -> usize {
        self.pieces.memory_bytes()
    }

    pub fn released(&self) -> Offset {
        self.released
    }

    pub fn held_bytes(&self) -> u64 {
        self.held_bytes
    }

    /// The offset after its last piece, if it has any.
    pub fn end(&self) -> Option<Offset> {
        self.pieces.outlines().last().map(|last| last.end)
    }

    fn len(&self) -> usize {
        self.pieces.outlines().len()
    }

    /// The pieces that end after `offset`, in order.
    pub fn after(&self, offset: Offset) -> impl Iterator<Item = Piece> {
        (self.pieces.position(offset)..self.len()).map(|position| self.pieces.get(position))
    }

    fn ending_at(&self, end: Offset) -> Option<usize> {
        self.pieces.outlines().binary_search_by_key(&end, |outline| outline.end).ok()
    }

    fn note_unsaved(&mut self, from: Offset) {
        self.unsaved_from = Some(self.unsaved_from.map_or(from, |earlier| earlier.min(from)));
    }

    pub fn push(&mut self, piece: &Piece) {
        self.note_unsaved(piece.start());
        self.held_bytes = self.held_bytes.saturating_add(piece.bytes);
        self.pieces.splice(self.len()..self.len(), Some(piece));
    }

    /// Notes that a segment ends at `end`, unless all of it was trimmed before it was flushed.
    pub fn seal(&mut self, end: Offset) {
        if let Some(last) = self.ending_at(end)
            && !self.pieces.outlines()[last].ends_segment
        {
            let piece = Piece { ends_segment: true, ..self.pieces.get(last) };
            self.note_unsaved(piece.start());
            self.pieces.splice(last..last + 1, Some(&piece));
        }
    }

    pub fn release(&mut self, up_to: Offset, entry_bytes: u64) {
        self.released = up_to;
        self.held_bytes = self.held_bytes.saturating_sub(entry_bytes);
        self.pieces.splice(0..self.pieces.position(up_to), None);
    }

    /// The runs of pieces that should each become a page: all of a sealed segment, or `fanout` of
    /// one height in the open one.
    pub fn folds(&mut self, fanout: usize) -> Vec<Vec<Piece>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        let (outlines, mut next) = (self.pieces.outlines(), self.pieces.position(self.folded_to));
        for (last, piece) in
            outlines.iter().enumerate().skip(next).filter(|(_, it)| it.ends_segment)
        {
            let segment = std::mem::replace(&mut next, last + 1)..next;
            if segment.len() > 1 {
                runs.push(segment);
            } else if runs.is_empty() {
                self.folded_to = piece.end;
            }
        }
        while let Some(run) = outlines.get(next..next + fanout) {
            let alike = run.iter().take_while(|piece| piece.height == run[0].height).count();
            if alike == fanout {
                runs.push(next..next + fanout);
            }
            next += alike;
        }
        runs.into_iter()
            .map(|run| run.map(|position| self.pieces.get(position)).collect())
            .collect()
    }

    /// Puts a page in the place of the pieces under it.
    pub fn fold(&mut self, page: &Piece) {
        let under = self.pieces.position(page.start())..self.pieces.position(page.end());
        self.note_unsaved(page.start());
        self.pieces.splice(under, Some(page));
    }

    /// Puts `piece` in the place of the one that has the same end.
    pub fn rewrite(&mut self, piece: &Piece) {
        let position = self.ending_at(piece.end()).expect("it was checked to be there");
        self.rewritten.push(piece.end());
        self.pieces.splice(position..position + 1, Some(piece));
    }

    pub fn set_held_bytes(&mut self, held_bytes: u64) {
        self.held_bytes = held_bytes;
    }

    /// What changed since the last call, or everything.
    pub fn take_change(&mut self, id: LogId, all: bool) -> IndexChange {
        let from = self.unsaved_from.take().map_or(self.len(), |from| self.pieces.position(from));
        let from = if all { 0 } else { from };
        let rewritten = std::mem::take(&mut self.rewritten).into_iter();
        let rewritten = rewritten.filter_map(|end| self.ending_at(end)).filter(|&it| it < from);
        let copy = |position| Bytes::copy_from_slice(self.pieces.encoded(position));
        IndexChange {
            id: id.0,
            released: self.released.0,
            held_bytes: self.held_bytes,
            pieces: (from..self.len()).map(copy).collect(),
            rewritten: rewritten.map(copy).collect(),
        }
    }

    pub fn load(&mut self, change: IndexChange) -> Result<(), Malformed> {
        const MALFORMED: Malformed = Malformed("index");
        let decode = |encoded| Piece::decode(encoded).ok().filter(Piece::is_sound).ok_or(MALFORMED);
        for (nth, encoded) in change.pieces.into_iter().enumerate() {
            let piece = decode(encoded)?;
            let replaced = self.pieces.position(piece.start())..self.len();
            if nth > 0 && !replaced.is_empty() {
                return Err(MALFORMED);
            }
            self.pieces.splice(replaced, Some(&piece));
        }
        for encoded in change.rewritten {
            let piece = decode(encoded)?;
            let position = self.ending_at(piece.end());
            let position = position.filter(|&it| it == self.pieces.position(piece.start()));
            self.pieces.splice(position.map(|it| it..it + 1).ok_or(MALFORMED)?, Some(&piece));
        }
        self.held_bytes = change.held_bytes;
        self.release(Offset(change.released), 0);
        Ok(())
    }
}
