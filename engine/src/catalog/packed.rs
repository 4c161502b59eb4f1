//! Pieces in order, kept encoded: a large node has millions, and reads decode only a few.

use std::ops::Range;

use prost::Message;

use crate::format::{Offset, Piece};

/// What can be known of a piece without decoding it.
#[derive(Clone, Copy)]
pub(super) struct Outline {
    pub end: Offset,
    at: u32,
    pub height: u8,
    pub ends_segment: bool,
}

#[derive(Default)]
pub(super) struct Packed {
    outlines: Vec<Outline>,
    /// Each piece after its length, among those that have been replaced.
    encoded: Vec<u8>,
    garbage_bytes: usize,
}

/// Grows by an eighth, since doubling would waste a quarter of all metadata.
fn make_room<T>(vector: &mut Vec<T>, more: usize) {
    if vector.capacity() - vector.len() < more {
        vector.reserve_exact(more + vector.len() / 8);
    }
}

impl Packed {
    pub fn outlines(&self) -> &[Outline] {
        &self.outlines
    }

    pub fn memory_bytes(&self) -> usize {
        self.outlines.capacity() * size_of::<Outline>() + self.encoded.capacity()
    }

    /// That of the first piece that ends after `offset`.
    pub fn position(&self, offset: Offset) -> usize {
        self.outlines.partition_point(|outline| outline.end <= offset)
    }

    /// The piece's place in `encoded`, and where its length ends.
    fn place(&self, position: usize) -> (Range<usize>, usize) {
        let at = self.outlines[position].at as usize;
        let len = prost::decode_length_delimiter(&self.encoded[at..]).expect("encoded here");
        let body = at + prost::length_delimiter_len(len);
        (at..body + len, body)
    }

    pub fn encoded(&self, position: usize) -> &[u8] {
        let (place, body) = self.place(position);
        &self.encoded[body..place.end]
    }

    pub fn get(&self, position: usize) -> Piece {
        Piece::decode(self.encoded(position)).expect("encoded here")
    }

    /// Puts `piece`, or nothing, in the place of those at `positions`.
    pub fn splice(&mut self, positions: Range<usize>, piece: Option<&Piece>) {
        self.garbage_bytes += positions.clone().map(|it| self.place(it).0.len()).sum::<usize>();
        let outline = piece.map(|piece| {
            let at = self.encoded.len().try_into().expect("one index is shorter than 4 GiB");
            let len = piece.encoded_len();
            make_room(&mut self.encoded, len + prost::length_delimiter_len(len));
            make_room(&mut self.outlines, 1);
            piece.encode_length_delimited(&mut self.encoded).expect("a vector has room");
            Outline {
                end: piece.end(),
                at,
                height: piece.height as u8,
                ends_segment: piece.ends_segment,
            }
        });
        self.outlines.splice(positions, outline);
        if self.garbage_bytes > self.encoded.len() / 8 {
            self.compact();
        }
    }

    fn compact(&mut self) {
        let mut encoded = Vec::with_capacity(self.encoded.len() - self.garbage_bytes);
        for position in 0..self.outlines.len() {
            let (place, _) = self.place(position);
            self.outlines[position].at = encoded.len() as u32;
            encoded.extend_from_slice(&self.encoded[place]);
        }
        self.outlines.shrink_to_fit();
        (self.encoded, self.garbage_bytes) = (encoded, 0);
    }
}
