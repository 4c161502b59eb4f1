//! Releases the space of trimmed and deleted entries, by walking their part of the index.

use std::{
    cell::{Cell, RefCell},
    future::ready,
};

use futures_util::{StreamExt, stream};
use stripelog_disk::Priority;

use crate::{
    band::Bands,
    catalog::{Catalog, Reclaim},
    format::{Extent, Offset, Piece},
    mark::Mark,
    read::Reads,
};

const LOGS_AT_ONCE: usize = 8;
const PAGES_AT_ONCE: usize = 4;

enum Stop {
    OutOfPages,
    Unreadable,
}

/// A walk from left to right. A page is released right after its last child, so one offset says how
/// far the walk has come.
struct Walk<'a> {
    reads: &'a Reads,
    pages_left: &'a Cell<usize>,
    up_to: Offset,
    released: Offset,
    extents: Vec<Extent>,
    entry_bytes: u64,
}

impl Walk<'_> {
    async fn visit(&mut self, pieces: Vec<Piece>) -> Result<(), Stop> {
        let (reads, before, up_to) = (self.reads, self.released, self.up_to);
        let due = pieces.iter().filter(|piece| piece.end() > before && piece.start() < up_to);
        let with_children = async |piece| match piece {
            &Piece { height: 0, .. } => (piece, Ok(Vec::new())),
            page => (page, reads.children(page, Priority::Urgent).await),
        };
        let mut due = stream::iter(due).map(with_children).buffered(PAGES_AT_ONCE);
        while let Some((piece, children)) = due.next().await {
            if piece.height > 0 {
                // A walk that has released nothing goes on, or a deep one might never get anywhere.
                if self.pages_left.get() == 0 && !self.extents.is_empty() {
                    return Err(Stop::OutOfPages);
                }
                self.pages_left.set(self.pages_left.get().saturating_sub(1));
                Box::pin(self.visit(children.map_err(|_| Stop::Unreadable)?)).await?;
            }
            if piece.end() <= up_to {
                self.extents.extend(&piece.extents);
                self.entry_bytes += if piece.height == 0 { piece.bytes } else { 0 };
                self.released = piece.end();
            }
        }
        Ok(())
    }
}

/// Works through `reclaims`, in order, until about `pages` index pages are read. Gives the logs
/// that are gone.
pub(super) async fn reclaim(
    bands: &Bands,
    reads: &Reads,
    catalog: &RefCell<Catalog>,
    reclaims: Vec<Reclaim>,
    pages: usize,
) -> Vec<u64> {
    let pages_left = &Cell::new(pages);
    let reclaim_one = async |reclaim @ Reclaim { id, up_to, .. }| {
        let (released, pieces) = {
            let catalog = catalog.borrow();
            let index = &catalog.logs.get(id).expect("only checkpoints remove logs").index;
            let pieces = index.after(Offset(0)).take_while(|piece| piece.start() < up_to);
            (index.released(), pieces.collect())
        };
        let mut walk =
            Walk { reads, pages_left, up_to, released, extents: Vec::new(), entry_bytes: 0 };
        let outcome = walk.visit(pieces).await;

        let released = if outcome.is_ok() { up_to.max(released) } else { walk.released };
        bands.space.table().release(&walk.extents);
        let mut catalog = catalog.borrow_mut();
        catalog.edit_index(id, |index| index.release(released, walk.entry_bytes));
        match outcome {
            Ok(()) => return catalog.finish_reclaim(reclaim).then_some(id.0),
            Err(Stop::OutOfPages) => bands.members.context.mark(Mark::ReclaimPaused),
            Err(Stop::Unreadable) => {
                bands.members.context.mark(Mark::ReclaimPageUnreadable);
                catalog.reclaims.set_aside(id);
            }
        }
        None
    };
    let affordable = stream::iter(reclaims).take_while(|_| ready(pages_left.get() > 0));
    affordable.map(reclaim_one).buffer_unordered(LOGS_AT_ONCE).filter_map(ready).collect().await
}
