//! Releases the space of trimmed and deleted entries, by walking their part of the index.

use std::cell::RefCell;

use crate::{
    band::Bands,
    catalog::{Catalog, Reclaim},
    format::{Extent, Offset, Piece},
    mark::Mark,
    read::Reads,
};

/// Each page may cost a seek, and the next flush waits for this one.
const MAX_PAGES: usize = 256;

enum Stop {
    OutOfPages,
    Unreadable,
}

/// A walk from left to right. A page is released right after its last child, so one offset says how
/// far the walk has come.
struct Walk<'a> {
    reads: &'a Reads,
    pages_left: &'a mut usize,
    up_to: Offset,
    released: Offset,
    extents: Vec<Extent>,
    entry_bytes: u64,
}

impl Walk<'_> {
    async fn visit(&mut self, pieces: Vec<Piece>) -> Result<(), Stop> {
        let (before, up_to) = (self.released, self.up_to);
        for piece in pieces.iter().filter(|piece| piece.end() > before && piece.start() < up_to) {
            if piece.height > 0 {
                // Going down to where the last walk stopped is free, so that each one gets on.
                if piece.start() >= before {
                    *self.pages_left = self.pages_left.checked_sub(1).ok_or(Stop::OutOfPages)?;
                }
                let children = self.reads.children(piece).await.map_err(|_| Stop::Unreadable)?;
                Box::pin(self.visit(children)).await?;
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

/// What a round of reclaims did.
#[derive(Default)]
pub(super) struct Reclaimed {
    pub removed_logs: Vec<u64>,
    pub is_unfinished: bool,
}

pub(super) async fn reclaim(
    bands: &Bands,
    reads: &Reads,
    catalog: &RefCell<Catalog>,
    reclaims: Vec<Reclaim>,
    fanout: usize,
) -> Reclaimed {
    // Small pages go with small stores, in which this is still several levels' worth.
    let mut pages_left = MAX_PAGES.min(8 * fanout);
    let mut reclaimed = Reclaimed::default();
    for reclaim @ Reclaim { id, up_to, .. } in reclaims {
        let (released, pieces) = {
            let catalog = catalog.borrow();
            let index = &catalog.logs.get(id).expect("only checkpoints remove logs").index;
            let pieces = index.after(Offset(0)).take_while(|piece| piece.start() < up_to);
            (index.released(), pieces.cloned().collect())
        };
        let pages_left = &mut pages_left;
        let mut walk =
            Walk { reads, pages_left, up_to, released, extents: Vec::new(), entry_bytes: 0 };
        let outcome = walk.visit(pieces).await;

        let released = if outcome.is_ok() { up_to.max(released) } else { walk.released };
        bands.space.table().release(&walk.extents);
        let mut catalog = catalog.borrow_mut();
        catalog.edit_index(id, |index| index.release(released, walk.entry_bytes));
        match outcome {
            Ok(()) => {
                reclaimed.removed_logs.extend(catalog.finish_reclaim(reclaim).then_some(id.0))
            }
            Err(Stop::OutOfPages) => {
                bands.members.context.mark(Mark::ReclaimPaused);
                catalog.retry_reclaims();
                reclaimed.is_unfinished = true;
            }
            // It stays listed, and every later checkpoint tries again.
            Err(Stop::Unreadable) => bands.members.context.mark(Mark::ReclaimPageUnreadable),
        }
    }
    reclaimed
}
