//! Counts anew what the indexes refer to. A page that was given up hides what was under it.

use std::{cell::RefCell, collections::BTreeMap};

use crate::{band::Bands, catalog::Catalog, format::Piece, read::Reads};

/// Changes nothing unless every page can be read.
pub(super) async fn recount(bands: &Bands, reads: &Reads, catalog: &RefCell<Catalog>) {
    let (mut live_bytes, mut held_bytes) = (BTreeMap::new(), Vec::new());
    let ids = catalog.borrow().logs.ids();
    for id in ids {
        let (released, tops) = catalog.borrow().tops(id, |_| true);
        let mut held = 0u64;
        for top in tops {
            let count = |piece: &Piece| {
                held = held.saturating_add(if piece.height == 0 { piece.bytes } else { 0 });
                for extent in &piece.extents {
                    let live: &mut u64 = live_bytes.entry(extent.band()).or_default();
                    *live = live.saturating_add(extent.len);
                }
                true
            };
            if !reads.walk(top, released, count).await.is_empty() {
                return;
            }
        }
        held_bytes.push((id, held));
    }
    bands.space.table().recount(&live_bytes);
    for (id, held) in held_bytes {
        catalog.borrow_mut().edit_index(id, |index| index.set_held_bytes(held));
    }
}
