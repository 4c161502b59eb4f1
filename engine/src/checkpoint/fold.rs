//! Moves runs of resident pieces into index pages.

use std::cell::RefCell;

use prost::Message;

use super::Agenda;
use crate::{
    Result,
    band::{Bands, Content},
    catalog::Catalog,
    format::{Kind, LogId, Page, Piece, slice_extents},
    space::Allocation,
};

/// Writes a page for each list, and gives the pieces that describe them.
pub(super) async fn write_pages(
    bands: &Bands,
    lists: Vec<Vec<Piece>>,
) -> Result<(Vec<Piece>, Allocation)> {
    let (mut encoded, mut pages) = (Vec::new(), Vec::new());
    for pieces in lists {
        let (page, start) = (Piece::above(&pieces), encoded.len() as u64);
        Page { pieces }.encode(&mut encoded).expect("a vector has room");
        pages.push((page, start..encoded.len() as u64));
    }
    let written = bands.write(Kind::Index, [&encoded[..]].into_iter(), Content::Metadata).await?;
    let placed = |(page, range)| Piece { extents: slice_extents(&written.extents, range), ..page };
    Ok((pages.into_iter().map(placed).collect(), written))
}

/// Folds the indexes of `logs` until nothing is left to fold. A page must be placed before the page
/// above can list it, so each round adds one level. Gives the number of pages.
pub(super) async fn fold(
    bands: &Bands,
    catalog: &RefCell<Catalog>,
    agenda: &Agenda,
    mut logs: Vec<LogId>,
    fanout: usize,
) -> Result<usize> {
    let mut count = 0;
    loop {
        let runs_of = |id| {
            let runs = catalog.borrow_mut().logs.edit(id, |log| log.index.folds(fanout));
            runs.into_iter().flatten().map(move |run| (id, run))
        };
        let lists: Vec<_>;
        (logs, lists) = logs.into_iter().flat_map(runs_of).unzip();
        if lists.is_empty() {
            return Ok(count);
        }
        count += lists.len();
        let (pages, written) = write_pages(bands, lists).await?;
        bands.space.table().hold(&written.extents);
        for (&id, page) in logs.iter().zip(&pages) {
            catalog.borrow_mut().edit_index(id, |index| index.fold(page));
            let mut folded = agenda.folded.borrow_mut();
            let from = folded.entry(id).or_insert(page.start());
            *from = page.start().min(*from);
        }
        logs.dedup();
    }
}
