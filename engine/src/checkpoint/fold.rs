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
/// above can list it, so each round adds one level.
pub(super) async fn fold(
    bands: &Bands,
    catalog: &RefCell<Catalog>,
    mut logs: Vec<LogId>,
    fanout: usize,
) -> Result<()> {
    loop {
        let mut encoded = Vec::new();
        let mut pages = Vec::new();
        for id in logs.drain(..) {
            let runs =
                catalog.borrow_mut().logs.edit(id, |log| log.index.folds(&log.seals, fanout));
            for pieces in runs.unwrap_or_default() {
                let height = pieces.iter().map(|piece| piece.height).max().unwrap_or(0) + 1;
                let mut page = Piece { height, bare_tag: None, ..pieces[0].clone() };
                pieces[1..].iter().for_each(|piece| page.cover(piece));
                let start = encoded.len() as u64;
                Page { pieces }.encode(&mut encoded).expect("a vector has room");
                pages.push((id, page, start..encoded.len() as u64));
            }
        }
        if pages.is_empty() {
            return Ok(());
        }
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
