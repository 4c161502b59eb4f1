//! Puts in place what the cleaner has read: moved or joined chunks, and the pages above them.
//!
//! The cleaner only reads, beside everything else. A checkpoint checks that the index is still as
//! the cleaner saw it, writes, and only then changes anything.

use std::{cell::RefCell, collections::BTreeMap};

use bytes::Bytes;
use futures_channel::oneshot;

use super::{fold::write_pages, recount::recount};
use crate::{
    Result,
    band::{Bands, Content},
    catalog::Catalog,
    format::{Extent, Kind, LogId, Offset, Piece, slice_extents},
    mark::Mark,
    read::Reads,
    space::{Allocation, Class, Purpose},
};

/// A part of an index as it is to be.
pub(crate) enum Node {
    /// It needs no writing.
    Done(Piece),
    /// The piece gets the extents to which the bytes are written.
    Chunk(Piece, Bytes),
    Page {
        nodes: Vec<Node>,
        is_joined: bool,
    },
}

/// Replaces one resident piece.
pub(crate) struct Rewrite {
    pub log: LogId,
    pub class: Class,
    pub old: Piece,
    /// Pieces under `old` that end at or before this were left out.
    pub released: Offset,
    pub node: Node,
    /// What the index no longer refers to afterwards.
    pub dropped: Vec<Extent>,
    /// The length of the entries that became gaps.
    pub lost_bytes: u64,
    /// Whether a page did, which hides what lay under it.
    pub loses_page: bool,
}

pub(crate) struct Batch {
    pub rewrites: Vec<Rewrite>,
    /// Whether it is worth a checkpoint of its own.
    pub is_urgent: bool,
    /// Hears once that checkpoint is published.
    pub reply: oneshot::Sender<Applied>,
}

#[derive(Default)]
pub(crate) struct Applied {
    /// The log and the end of each piece that was replaced.
    pub pieces: Vec<(LogId, Offset)>,
    pub written_blocks: u64,
    pub lacked_room: bool,
}

impl Node {
    fn piece(&self) -> Option<&Piece> {
        if let Self::Done(piece) = self { Some(piece) } else { None }
    }

    /// Lists the nodes that can be written now, of those for which `is_wanted`.
    fn ready<'a>(&'a mut self, is_wanted: fn(&Self) -> bool, found: &mut Vec<&'a mut Self>) {
        if is_wanted(self) {
            found.push(self);
        } else if let Self::Page { nodes, .. } = self {
            nodes.iter_mut().for_each(|node| node.ready(is_wanted, found));
        }
    }

    fn chunk(&self) -> &[u8] {
        if let Self::Chunk(_, bytes) = self { bytes } else { &[] }
    }
}

impl Rewrite {
    fn is_current(&self, catalog: &Catalog) -> bool {
        catalog.logs.get(self.log).is_some_and(|log| {
            log.index.released() <= self.released.max(self.old.start())
                && log.index.after(self.old.start()).next().as_ref() == Some(&self.old)
        })
    }
}

pub(super) async fn apply(
    bands: &Bands,
    reads: &Reads,
    catalog: &RefCell<Catalog>,
    mut rewrites: Vec<Rewrite>,
) -> Result<Applied> {
    let overtaken = rewrites.extract_if(.., |rewrite| !rewrite.is_current(&catalog.borrow()));
    overtaken.for_each(|_| bands.members.context.mark(Mark::RewriteOvertaken));
    let mut written = Vec::new();
    if !write_chunks(bands, &mut rewrites, &mut written).await? {
        return Ok(Applied { lacked_room: true, ..Applied::default() });
    }
    while write_lowest_pages(bands, &mut rewrites, &mut written).await? {}

    let mut applied = Applied::default();
    for allocation in &written {
        bands.space.table().hold(&allocation.extents);
        applied.written_blocks += bands.space.table().blocks_under(&allocation.extents);
    }
    let loses_page = rewrites.iter().any(|rewrite| rewrite.loses_page);
    for Rewrite { log, old, node, dropped, lost_bytes, .. } in rewrites {
        let mut piece = node.piece().expect("all is written").clone();
        piece.ends_segment = old.ends_segment;
        // The open segment's pieces are folded by height.
        if !old.ends_segment && !piece.is_gap {
            piece.height = piece.height.max(old.height);
        }
        catalog.borrow_mut().edit_index(log, |index| {
            index.rewrite(&piece);
            index.set_held_bytes(index.held_bytes().saturating_sub(lost_bytes));
        });
        bands.space.table().release(&dropped);
        bands.space.table().note_move();
        applied.pieces.push((log, piece.end()));
    }
    if loses_page {
        recount(bands, reads, catalog).await;
    }
    Ok(applied)
}

/// Says whether there was room.
async fn write_chunks(
    bands: &Bands,
    rewrites: &mut [Rewrite],
    written: &mut Vec<Allocation>,
) -> Result<bool> {
    let mut by_class = BTreeMap::<Class, Vec<&mut Node>>::new();
    for rewrite in rewrites {
        rewrite.node.ready(
            |node| matches!(node, Node::Chunk(..)),
            by_class.entry(rewrite.class).or_default(),
        );
    }
    let bytes = by_class.values().flatten().map(|node| node.chunk().len() as u64).sum::<u64>();
    if bands.space.table().reserve().cleaning_room(bytes.max(1)) < bytes.max(1) {
        return Ok(false);
    }
    for (class, nodes) in by_class {
        let (purpose, parts) =
            (Purpose::new(Kind::Flush, class), nodes.iter().map(|it| it.chunk()));
        let allocation = bands.write(purpose, parts, Content::Moved).await?;
        let mut at = 0;
        for node in nodes {
            let Node::Chunk(piece, bytes) = node else { unreachable!("only chunks were listed") };
            let extents = slice_extents(&allocation.extents, at..at + bytes.len() as u64);
            at += bytes.len() as u64;
            *node = Node::Done(Piece { extents, ..std::mem::take(piece) });
        }
        written.push(allocation);
    }
    Ok(true)
}

/// Says whether there were any.
async fn write_lowest_pages(
    bands: &Bands,
    rewrites: &mut [Rewrite],
    written: &mut Vec<Allocation>,
) -> Result<bool> {
    fn listing(node: &Node) -> Option<impl Iterator<Item = Option<&Piece>>> {
        if let Node::Page { nodes, .. } = node { Some(nodes.iter().map(Node::piece)) } else { None }
    }
    let is_lowest =
        |node: &Node| listing(node).is_some_and(|mut pieces| pieces.all(|it| it.is_some()));
    let mut nodes = Vec::new();
    rewrites.iter_mut().for_each(|rewrite| rewrite.node.ready(is_lowest, &mut nodes));
    if nodes.is_empty() {
        return Ok(false);
    }
    let lists = nodes.iter().filter_map(|node| Some(listing(node)?.flatten().cloned().collect()));
    let (pages, allocation) = write_pages(bands, lists.collect()).await?;
    for (node, page) in nodes.into_iter().zip(pages) {
        let is_joined = matches!(node, Node::Page { is_joined: true, .. });
        *node = Node::Done(Piece { is_joined, ..page });
    }
    written.push(allocation);
    Ok(true)
}
