//! Chooses what one batch of a read fetches.

use std::ops::Range;

use crate::{
    catalog::{Buffered, Log},
    format::{Entry, Extent, LogId, Offset, Piece, TimeRange},
};

/// Bounds a batch of small entries, whose descriptions outweigh their bytes.
const MAX_BATCH_ENTRIES: usize = 8192;
/// A reader that fetches this much at once is catching up, and gives way to others.
const SCAN_FROM_BYTES: usize = 1 << 20;

/// The entries that a read is after.
#[derive(Clone, Debug)]
pub(crate) struct Want {
    pub log: LogId,
    pub offsets: Range<Offset>,
    pub times: TimeRange,
    /// How much to fetch beyond the first chunk.
    pub ahead_bytes: usize,
    /// Whether offsets count bytes, so that part of an entry can be read alone.
    pub is_blob: bool,
}

impl Want {
    pub(super) fn is_scan(&self) -> bool {
        self.ahead_bytes >= SCAN_FROM_BYTES && !self.is_blob
    }

    fn covers(&self, piece: &Piece) -> bool {
        piece.end() > self.offsets.start
            && piece.start() < self.offsets.end
            && piece.times().overlaps(self.times)
    }

    pub(super) fn covers_entry(&self, entry: &Entry) -> bool {
        entry.end() > self.offsets.start
            && entry.offset < self.offsets.end
            && entry.times.overlaps(self.times)
    }
}

/// Where the next wanted entries are.
pub(super) enum Source {
    Memory(Vec<Entry>, Offset),
    /// One page, or a run of pieces of height 0.
    Bands(Vec<Piece>),
}

/// The first page among `pieces` that `want` covers, or the first few pieces of height 0.
pub(super) fn choose(
    pieces: impl Iterator<Item = Piece>,
    want: &Want,
    data_shards: usize,
) -> Vec<Piece> {
    let in_range = pieces.take_while(|piece| piece.start() < want.offsets.end);
    let mut covered = in_range.filter(|piece| want.covers(piece));
    let Some(first) = covered.next() else { return Vec::new() };
    let (mut bytes, mut records) = (first.stored_bytes(), 0);
    let is_chunk = |piece: &Piece| piece.height == 0 && !piece.is_gap;
    let takes_more = is_chunk(&first);
    // A scan looks a little further, for the end of a stripe.
    let most_bytes =
        (want.ahead_bytes + if want.is_scan() { want.ahead_bytes / 8 } else { 0 }) as u64;
    let more = covered.take_while(|piece| {
        bytes = bytes.saturating_add(piece.stored_bytes());
        // Entries are not counted in pieces, but none is shorter than its header.
        records += piece.records.min(piece.stored_bytes().saturating_sub(piece.bytes) / 2);
        takes_more && is_chunk(piece) && bytes <= most_bytes && records <= MAX_BATCH_ENTRIES as u64
    });
    let mut chosen = Vec::from_iter(std::iter::once(first).chain(more));
    if want.is_scan() {
        chosen.truncate(count_for_scan(&chosen, want.ahead_bytes as u64, data_shards));
    }
    chosen
}

/// How many of `pieces` make a batch that ends with a stripe, or else has at most `ahead_bytes`. With
/// a disk missing, a stripe that two batches share is read and decoded twice.
fn count_for_scan(pieces: &[Piece], ahead_bytes: u64, data_shards: usize) -> usize {
    let (mut bytes, mut fitting, mut aligned) = (0u64, 1, None);
    for (count, piece) in (1..).zip(pieces) {
        bytes = bytes.saturating_add(piece.stored_bytes());
        fitting = if bytes <= ahead_bytes { count } else { fitting };
        let next = pieces.get(count).and_then(|next| next.extents.first());
        let is_edge = |(this, next): (&Extent, &Extent)| {
            this.is_followed_by(next)
                && this.last_stripe(data_shards) != next.last_stripe(data_shards)
        };
        if bytes >= ahead_bytes / 4 && piece.extents.last().zip(next).is_some_and(is_edge) {
            aligned = Some(count);
        }
    }
    aligned.unwrap_or(fitting)
}

pub(super) fn locate(log: &Log, want: &Want, data_shards: usize) -> Source {
    let indexed = choose(log.index.after(want.offsets.start), want, data_shards);
    if !indexed.is_empty() {
        return Source::Bands(indexed);
    }
    let (mut entries, mut bytes) = (Vec::new(), 0);
    let mut rest = log.buffer.after(want.offsets.start);
    while let Some(buffered) = rest.next() {
        match buffered {
            Buffered::InMemory(entry) if want.covers_entry(entry) => {
                bytes += entry.data.len();
                entries.push(entry.clone());
                if bytes > want.ahead_bytes || entries.len() == MAX_BATCH_ENTRIES {
                    return Source::Memory(entries, entry.end());
                }
            }
            Buffered::Placed(piece) if want.covers(piece) && entries.is_empty() => {
                let run = std::iter::once(buffered).chain(rest).map_while(|next| match next {
                    Buffered::Placed(piece) => Some((**piece).clone()),
                    Buffered::InMemory(_) => None,
                });
                return Source::Bands(choose(run, want, data_shards));
            }
            Buffered::Placed(piece) if want.covers(piece) => {
                return Source::Memory(entries, piece.start());
            }
            _ if buffered.end() >= want.offsets.end => break,
            _ => {}
        }
    }
    Source::Memory(entries, log.end)
}
