//! Finds out from the indexes which offsets lie in rows that cannot be rebuilt.

use std::{collections::BTreeSet, ops::Range};

use futures_lite::future::yield_now;
use futures_util::{StreamExt, stream};
use rustc_hash::FxHashSet;
use stripelog_disk::Priority;

use super::Site;
use crate::{
    catalog::Buffered,
    format::{BandId, Extent, LogId, Offset, Piece, Role},
};

const READS_AT_ONCE: usize = 8;
const MAX_RETRIES: usize = 4;

/// Offsets that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loss {
    /// The name of the log or blob.
    pub name: String,
    /// Whether it is a blob, whose offsets count bytes.
    pub is_blob: bool,
    /// The offsets.
    pub offsets: Range<Offset>,
}

/// What a search could not read.
#[derive(Default)]
pub(super) struct Lost {
    pub losses: Vec<Loss>,
    pub bands: BTreeSet<BandId>,
    /// The first extent of each piece.
    pieces: FxHashSet<Extent>,
    epochs: u64,
}

impl Lost {
    pub fn has(&self, piece: &Piece) -> bool {
        piece.extents.first().is_some_and(|first| self.pieces.contains(first))
    }

    /// Whether no disk has failed or returned since the search began.
    pub fn still_holds(&self, site: &Site) -> bool {
        self.epochs == site.agenda.epochs.get() && site.bands.members.is_settled()
    }
}

pub(super) async fn search(site: &Site, suspects: &BTreeSet<BandId>) -> Lost {
    let mut lost = Lost { epochs: site.agenda.epochs.get(), ..Lost::default() };
    let ids = if suspects.is_empty() { Vec::new() } else { site.catalog.borrow().logs.ids() };
    for id in ids {
        let mut tries = 0..MAX_RETRIES;
        let unreadable = loop {
            yield_now().await;
            let unreadable = unreadable_in(site, id, suspects).await;
            // A band that is gone was emptied meanwhile, and what it held may now be elsewhere.
            let mut extents = unreadable.iter().flat_map(|piece| &piece.extents);
            let is_gone = |extent: &Extent| {
                suspects.contains(&extent.band())
                    && site.bands.space.table().get(extent.band()).is_none()
            };
            if !extents.any(is_gone) || tries.next().is_none() {
                break unreadable;
            }
        };
        let catalog = site.catalog.borrow();
        let Some(log) = catalog.logs.get(id) else { continue };
        // A trim may have overtaken the reads.
        for piece in unreadable.iter().filter(|piece| piece.end() > log.index.released()) {
            lost.pieces.extend(piece.extents.first());
            lost.bands.extend(
                piece.extents.iter().map(|it| it.band()).filter(|it| suspects.contains(it)),
            );
            if !matches!(log.role, Role::Log | Role::Blob) || piece.end() <= log.start {
                continue;
            }
            let (name, is_blob) = (log.name.clone(), log.role == Role::Blob);
            match lost.losses.last_mut() {
                Some(last)
                    if (&last.name, last.is_blob, last.offsets.end)
                        == (&name, is_blob, piece.start()) =>
                {
                    last.offsets.end = piece.end();
                }
                _ => lost.losses.push(Loss {
                    name,
                    is_blob,
                    offsets: piece.start().max(log.start)..piece.end(),
                }),
            }
        }
    }
    lost
}

/// In order.
async fn unreadable_in(site: &Site, id: LogId, suspects: &BTreeSet<BandId>) -> Vec<Piece> {
    let (released, mut tops) = site.catalog.borrow().tops(id, |top| top.may_reach(suspects));
    if let Some(log) = site.catalog.borrow().logs.get(id) {
        tops.extend(log.buffer.after(log.start).filter_map(|buffered| match buffered {
            Buffered::Placed(piece) if piece.lies_in(suspects) => Some((**piece).clone()),
            _ => None,
        }));
    }
    let mut unreadable = Vec::new();
    for top in tops {
        let mut leaves = Vec::new();
        let visit = |piece: &Piece| {
            leaves.extend((piece.height == 0 && piece.lies_in(suspects)).then(|| piece.clone()));
            piece.may_reach(suspects)
        };
        unreadable.extend(site.reads.walk(top, released, visit).await);
        let try_leaf = async |leaf: Piece| {
            let fails =
                async || site.bands.read(leaf.extents.iter(), Priority::Upkeep).await.is_err();
            // A shard may have moved under the first try.
            let is_lost = fails().await && fails().await;
            Vec::from_iter(is_lost.then_some(leaf))
        };
        unreadable
            .extend(stream::iter(leaves).map(try_leaf).buffered(READS_AT_ONCE).concat().await);
    }
    unreadable.sort_by_key(Piece::start);
    unreadable
}
