//! Moves runs of resident pieces into index pages.

use std::cell::RefCell;

use prost::Message;

use crate::{
    Result,
    band::Bands,
    catalog::Catalog,
    format::{LogId, Page, Piece, slice_extents},
    space::Kind,
};

/// Folds the indexes of `logs` until nothing is left to fold. A page must be placed before the page
/// above can list it, so each round adds one level. Gives the number of pages.
pub(super) async fn fold(
    bands: &Bands,
    catalog: &RefCell<Catalog>,
    mut logs: Vec<LogId>,
    fanout: usize,
) -> Result<usize> {
    let mut count = 0;
    loop {
        let mut encoded = Vec::new();
        let mut pages = Vec::new();
        for id in logs.drain(..) {
            let runs = catalog.borrow_mut().logs.edit(id, |log| log.index.folds(fanout));
            for pieces in runs.unwrap_or_default() {
                let page = Piece::above(&pieces);
                let start = encoded.len() as u64;
                Page { pieces }.encode(&mut encoded).expect("a vector has room");
                pages.push((id, page, start..encoded.len() as u64));
            }
        }
        if pages.is_empty() {
            return Ok(count);
        }
        count += pages.len();
        let written =
            bands.write(Kind::Index, [&encoded[..]].into_iter(), encoded.len() as u64, 0).await?;
        bands.space.table().hold(&written.extents);
        for (id, page, range) in pages {
            let page = Piece { extents: slice_extents(&written.extents, range), ..page };
            catalog.borrow_mut().edit_index(id, |index| index.fold(page));
            logs.push(id);
        }
        logs.dedup();
    }
}
