//! Writes the frozen buffer to bands, sorted by lifetime and log, and cut into chunks.

use std::{collections::BTreeMap, ops::Range};

use futures_util::future::join_all;

use crate::{
    Result,
    band::{Bands, Content},
    catalog::{Buffered, FrozenLog},
    format::{Entry, Kind, LogId, MAX_CHUNK_ENTRIES, Piece, encode_chunk_header, slice_extents},
    mark::Mark,
    space::{Class, Pin, Purpose},
};

/// The most that cutting a chunk in two adds to their headers.
const CUT_BYTES: u64 = 12;

/// Entries that become one piece.
struct Chunk<'a> {
    log: LogId,
    piece: Piece,
    /// Empty for what bypassed the WAL, whose piece is complete.
    entries: &'a [Buffered],
    header: Range<usize>,
}

fn in_memory(entries: &[Buffered]) -> impl ExactSizeIterator<Item = &Entry> {
    entries.iter().map(|entry| match entry {
        Buffered::InMemory(entry) => entry,
        Buffered::Placed(_) => unreachable!("a placed entry is a piece of its own"),
    })
}

impl<'a> Chunk<'a> {
    fn new(log: LogId, entries: &'a [Buffered], headers: &mut Vec<u8>) -> Self {
        let mut piece = entries[0].summary();
        in_memory(&entries[1..]).for_each(|entry| piece.cover(&Piece::of_entry(entry)));
        let start = headers.len();
        encode_chunk_header(headers, in_memory(entries));
        Self { log, piece, entries, header: start..headers.len() }
    }

    fn unwritten_bytes(&self) -> u64 {
        if self.entries.is_empty() { 0 } else { self.header.len() as u64 + self.piece.bytes }
    }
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
        let mut count = 1;
        chunks.push(match first {
            Buffered::Placed(piece) => {
                Chunk { log: log.id, piece: (**piece).clone(), entries: &[], header: 0..0 }
            }
            Buffered::InMemory(first) => {
                let seal = log.seals.get(log.seals.partition_point(|&seal| seal < first.end()));
                let mut bytes = first.data.len();
                while let Some(Buffered::InMemory(next)) = rest.get(count)
                    && count < MAX_CHUNK_ENTRIES
                    && bytes + next.data.len() <= chunk_bytes
                    && seal.is_none_or(|&seal| next.end() <= seal)
                {
                    (bytes, count) = (bytes + next.data.len(), count + 1);
                }
                Chunk::new(log.id, &rest[..count], headers)
            }
        });
        rest = &rest[count..];
    }
}

/// Cuts the chunks that would cross from one shard to the next, so that only the few entries at
/// such an edge take two disks to read. Each edge costs at most two cuts.
fn align<'a>(chunks: Vec<Chunk<'a>>, edges: &[u64], headers: &mut Vec<u8>) -> Vec<Chunk<'a>> {
    let (mut aligned, mut at) = (Vec::with_capacity(chunks.len() + 2 * edges.len()), 0);
    for mut chunk in chunks {
        let mut is_near_edge = false;
        while let Some(edge) = edges.get(edges.partition_point(|&edge| edge <= at))
            && at + chunk.unwritten_bytes() > *edge
        {
            let count_within = |room: u64| {
                let mut bytes = 0;
                let lengths = in_memory(chunk.entries).map(|entry| entry.data.len() as u64);
                lengths
                    .take_while(|length| {
                        bytes += length;
                        bytes <= room
                    })
                    .count()
            };
            let before = (edge - at).checked_sub(chunk.header.len() as u64).map_or(0, count_within);
            is_near_edge = before > 0 && !is_near_edge;
            let count = if is_near_edge { before } else { count_within(edge - at) + 1 };
            if count >= chunk.entries.len() {
                break;
            }
            let (head, tail) = chunk.entries.split_at(count);
            let head = Chunk::new(chunk.log, head, headers);
            at += head.unwritten_bytes();
            aligned.push(head);
            chunk = Chunk::new(chunk.log, tail, headers);
        }
        at += chunk.unwritten_bytes();
        aligned.push(chunk);
    }
    aligned
}

type Flushed = (Vec<(LogId, Piece)>, Vec<Pin>);

/// Chunks, and the bytes of their headers.
#[derive(Default)]
struct Share<'a> {
    chunks: Vec<Chunk<'a>>,
    headers: Vec<u8>,
}

impl Share<'_> {
    /// Cuts it into up to `most` runs of about one length, none shorter than `least_bytes`.
    fn split(self, most: usize, least_bytes: u64) -> Vec<Self> {
        let bytes = self.chunks.iter().map(Chunk::unwritten_bytes).sum::<u64>();
        let count = most.min((bytes / least_bytes) as usize);
        if count <= 1 {
            return vec![self];
        }
        let (mut shares, mut at) = (Vec::from_iter((0..count).map(|_| Self::default())), 0);
        for mut chunk in self.chunks {
            let share = &mut shares[(at * count as u64 / (bytes + 1)) as usize];
            at += chunk.unwritten_bytes();
            let start = share.headers.len();
            share.headers.extend_from_slice(&self.headers[chunk.header]);
            chunk.header = start..share.headers.len();
            share.chunks.push(chunk);
        }
        shares
    }
}

async fn write(
    bands: &Bands,
    purpose: Purpose,
    share: Share<'_>,
    chunk_bytes: usize,
) -> Result<Flushed> {
    let Share { chunks, mut headers } = share;
    let length = |chunks: &[Chunk]| chunks.iter().map(Chunk::unwritten_bytes).sum::<u64>();
    // Shorter shards would make for more pieces than they save in reads.
    let shortest_shard = (chunk_bytes as u64 / 8).max(1024);
    let unaligned = length(&chunks);
    let most_edges = unaligned / shortest_shard;
    let room = unaligned + most_edges * 2 * CUT_BYTES;
    let allocation = bands.allocate(purpose, room)?;
    let mut edges = allocation.shard_edges(shortest_shard);
    edges.truncate(most_edges as usize);
    let chunks = align(chunks, &edges, &mut headers);

    let unwritten = || chunks.iter().filter(|chunk| !chunk.entries.is_empty());
    let filler = vec![0; (room - length(&chunks)) as usize];
    let parts = unwritten().flat_map(|chunk| {
        let data = in_memory(chunk.entries).map(|entry| &entry.data[..]);
        std::iter::once(&headers[chunk.header.clone()]).chain(data)
    });
    let user_bytes = unwritten().map(|chunk| chunk.piece.bytes).sum();
    bands.fill(&allocation, parts.chain([&filler[..]]), Content::Fresh(user_bytes)).await?;

    let mut at = 0;
    let pieces = chunks.into_iter().map(|mut chunk| {
        if !chunk.entries.is_empty() {
            let start = at;
            at += chunk.unwritten_bytes();
            chunk.piece.extents = slice_extents(&allocation.extents, start..at);
        }
        (chunk.log, chunk.piece)
    });
    Ok((pieces.collect(), allocation.pins))
}

/// The pieces that take the place of the frozen entries, and the pins of the bands written.
pub(super) async fn flush(
    bands: &Bands,
    logs: &[FrozenLog],
    chunk_bytes: usize,
) -> Result<Flushed> {
    let mut by_class = BTreeMap::<Class, Share>::new();
    for log in logs {
        let Share { chunks, headers } = by_class.entry(log.class).or_default();
        cut(log, chunk_bytes, headers, chunks);
    }
    let (tracks, mut flushes) = (bands.tracks().div_ceil(by_class.len().max(1)), Vec::new());
    for (class, share) in by_class {
        for (track, share) in
            share.split(tracks, bands.stripe_bytes() as u64).into_iter().enumerate()
        {
            if track > 0 {
                bands.members.context.mark(Mark::FlushedSideBySide);
            }
            flushes.push(write(
                bands,
                Purpose { kind: Kind::Flush, class, track },
                share,
                chunk_bytes,
            ));
        }
    }
    let mut all = Flushed::default();
    for flushed in join_all(flushes).await {
        let (pieces, pins) = flushed?;
        all.0.extend(pieces);
        all.1.extend(pins);
    }
    Ok(all)
}
