//! Writes the frozen buffer to bands, sorted by log and cut into chunks.

use std::ops::Range;

use crate::{
    Result,
    band::Bands,
    catalog::{Buffered, FrozenLog},
    format::{Entry, LogId, Piece, encode_chunk_header, slice_extents},
    space::{Kind, Pin},
};

/// Keeps the entries that a read decodes at once few, however short they are.
const MAX_CHUNK_ENTRIES: usize = 4096;

/// Entries that become one piece.
struct Chunk<'a> {
    log: LogId,
    piece: Piece,
    /// Empty for an entry that bypassed the WAL, whose piece is complete.
    entries: &'a [Buffered],
    header: Range<usize>,
}

fn in_memory(entries: &[Buffered]) -> impl ExactSizeIterator<Item = &Entry> {
    entries.iter().map(|entry| match entry {
        Buffered::InMemory(entry) => entry,
        Buffered::Placed(_) => unreachable!("a placed entry is a piece of its own"),
    })
}

fn cut<'a>(
    log: &'a FrozenLog,
    chunk_bytes: usize,
    headers: &mut Vec<u8>,
    chunks: &mut Vec<Chunk<'a>>,
) {
    let unneeded = log.entries.partition_point(|entry| entry.end() <= log.unneeded_to);
    let mut rest = &log.entries[unneeded..];
    while let Some(first) = rest.first() {
        let mut piece = first.summary();
        let mut count = 1;
        let header_start = headers.len();
        let mut entries = &rest[..0];
        if let Buffered::InMemory(_) = first {
            let seal = log.seals.get(log.seals.partition_point(|&seal| seal < first.end()));
            while let Some(Buffered::InMemory(next)) = rest.get(count)
                && count < MAX_CHUNK_ENTRIES
                && piece.bytes as usize + next.data.len() <= chunk_bytes
                && seal.is_none_or(|&seal| next.end() <= seal)
            {
                piece.cover(&Piece::of_entry(next));
                count += 1;
            }
            entries = &rest[..count];
            encode_chunk_header(headers, in_memory(entries));
        }
        chunks.push(Chunk { log: log.id, piece, entries, header: header_start..headers.len() });
        rest = &rest[count..];
    }
}

/// The pieces that take the place of the frozen entries, and the pins of the bands written.
pub(super) async fn flush(
    bands: &Bands,
    logs: &[FrozenLog],
    chunk_bytes: usize,
) -> Result<(Vec<(LogId, Piece)>, Vec<Pin>)> {
    let (mut headers, mut chunks) = (Vec::new(), Vec::new());
    for log in logs {
        cut(log, chunk_bytes, &mut headers, &mut chunks);
    }
    let unwritten = || chunks.iter().filter(|chunk| !chunk.entries.is_empty());
    let parts = unwritten().flat_map(|chunk| {
        let data = in_memory(chunk.entries).map(|entry| &entry.data[..]);
        std::iter::once(&headers[chunk.header.clone()]).chain(data)
    });
    let user_bytes = unwritten().map(|chunk| chunk.piece.bytes).sum::<u64>();
    let written =
        bands.write(Kind::Flush, parts, headers.len() as u64 + user_bytes, user_bytes).await?;

    let mut at = 0;
    let pieces = chunks.into_iter().map(|Chunk { log, mut piece, entries, header }| {
        if !entries.is_empty() {
            let start = at;
            at += header.len() as u64 + piece.bytes;
            piece.extents = slice_extents(&written.extents, start..at);
        }
        (log, piece)
    });
    Ok((pieces.collect(), written.pins))
}
