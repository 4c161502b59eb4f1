//! Reads what the cleaner is to change under one resident piece, and says what takes its place.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use stripelog_disk::Priority;

use super::{Site, losses::Lost};
use crate::{
    band::Unreadable,
    checkpoint::{Node, Rewrite},
    format::{BandId, Extent, LogId, Offset, Piece, encode_chunk},
    mark::Mark,
    space::Class,
};

const READS_AT_ONCE: usize = 4;
/// The longest page that is made of others, at about 50 bytes a piece.
const MAX_PAGE_PIECES: u64 = 8192;
/// What a piece that is listed in a new page takes in memory until that is written.
const NODE_BYTES: usize = 256;
/// Chunks are joined where they are on average shorter than this part of a full one.
const SHORT_PART: u64 = 16;

/// What the cleaner is after.
pub(super) enum Aim {
    /// Moves all that lies in these bands.
    Empty(BTreeSet<BandId>),
    /// Makes gaps of these pieces, if they still cannot be read.
    GiveUp(Lost),
    /// Makes one page of the index of each sealed segment.
    Flatten,
    /// Joins the short chunks of slow logs.
    Join,
}

impl Aim {
    pub fn concerns(&self, piece: &Piece, chunk_bytes: usize) -> bool {
        match self {
            Self::Empty(bands) | Self::GiveUp(Lost { bands, .. }) => piece.may_reach(bands),
            Self::Flatten => {
                piece.ends_segment && piece.height > 1 && piece.leaves <= MAX_PAGE_PIECES
            }
            Self::Join => {
                let is_short =
                    piece.bytes < piece.leaves.saturating_mul(chunk_bytes as u64) / SHORT_PART;
                piece.height > 0 && piece.leaves > 1 && !piece.is_joined && is_short
            }
        }
    }
}

/// What the edits of one batch share.
pub(super) struct Round {
    /// The memory that is left.
    pub budget: Cell<usize>,
    /// Each piece may be replaced only once, though folding can make several offsets lead to it.
    taken: RefCell<BTreeSet<(LogId, Offset, u32)>>,
}

impl Round {
    pub fn new(budget: usize) -> Self {
        Self { budget: budget.into(), taken: RefCell::default() }
    }
}

struct Edit<'a> {
    site: &'a Site,
    aim: &'a Aim,

    budget: &'a Cell<usize>,
    released: Offset,
    /// Entries that end at or before this are about to be reclaimed.
    unneeded_to: Offset,
    /// Joined chunks expire together, so they must not differ in age by more than this.
    longest_span: u64,
    dropped: RefCell<Vec<Extent>>,
    lost_bytes: Cell<u64>,
    loses_page: Cell<bool>,
    is_cut_short: Cell<bool>,
}

/// Edits the resident piece of a log that holds `offset`. Also says whether the budget ran out first.
pub(super) async fn edit(
    site: &Site,
    aim: &Aim,
    round: &Round,
    id: LogId,
    offset: Offset,
) -> (Option<Rewrite>, bool) {
    let (edit, old, class) = {
        let catalog = site.catalog.borrow();
        let Some((log, old)) =
            catalog.logs.get(id).and_then(|log| Some((log, log.index.after(offset).next()?)))
        else {
            return (None, false);
        };
        if !round.taken.borrow_mut().insert((id, old.end(), old.height)) {
            return (None, false);
        }
        let edit = Edit {
            site,
            aim,
            budget: &round.budget,
            released: log.index.released(),
            unneeded_to: log.unneeded_to(),
            longest_span: log.retention.age_millis.map_or(u64::MAX, |age| age / 8),
            dropped: RefCell::default(),
            lost_bytes: Cell::new(0),
            loses_page: Cell::new(false),
            is_cut_short: Cell::new(false),
        };
        let class = Some(log.class(site.bands.members.clock.now())).filter(|&it| it != Class::ANY);
        (edit, old, class.unwrap_or(Class::SURVIVOR))
    };
    let node =
        if old.height > 0 { edit.page(old.clone()).await } else { edit.leaf(old.clone()).await };
    let (dropped, lost_bytes, loses_page) =
        (edit.dropped.take(), edit.lost_bytes.get(), edit.loses_page.get());
    let rewrite = Rewrite {
        log: id,
        class,
        old,
        released: edit.released,
        node,
        dropped,
        lost_bytes,
        loses_page,
    };
    (Some(rewrite).filter(|it| !it.dropped.is_empty()), edit.is_cut_short.get())
}

impl Edit<'_> {
    fn has_budget(&self) -> bool {
        self.is_cut_short.set(self.is_cut_short.get() || self.budget.get() == 0);
        self.budget.get() > 0
    }

    fn spend(&self, bytes: usize) {
        self.budget.set(self.budget.get().saturating_sub(bytes));
    }

    fn drop_piece(&self, piece: &Piece) {
        self.dropped.borrow_mut().extend(&piece.extents);
    }

    fn unreadable(&self, piece: Piece) -> Node {
        if !matches!(self.aim, Aim::GiveUp(lost) if lost.has(&piece) && lost.still_holds(self.site))
        {
            return Node::Done(piece);
        }
        self.site.mark(Mark::LossGivenUp);
        self.lost_bytes.set(self.lost_bytes.get().saturating_add(piece.bytes));
        self.loses_page.set(self.loses_page.get() || piece.height > 0);
        self.drop_piece(&piece);
        let Piece { start, records, arrived, min_time, max_time, stored, .. } = piece;
        Node::Done(Piece {
            start,
            records,
            arrived,
            min_time,
            max_time,
            stored,
            is_gap: true,
            ..Piece::default()
        })
    }

    async fn page(&self, page: Piece) -> Node {
        if !(self.aim.concerns(&page, self.site.options.chunk_bytes) && self.has_budget()) {
            return Node::Done(page);
        }
        let reshapes = matches!(self.aim, Aim::Flatten | Aim::Join);
        let mut opened = Vec::new();
        let flattens = reshapes && page.leaves <= MAX_PAGE_PIECES;
        let Ok(children) = self.list(&page, flattens, &mut opened).await else {
            return self.unreadable(page);
        };
        let (dropped_before, mut nodes) = (self.dropped.borrow().len(), Vec::new());
        for run in children.chunk_by(|left, right| left.height == 0 && right.height == 0) {
            if run[0].height > 0 {
                nodes.push(Box::pin(self.page(run[0].clone())).await);
            } else if matches!(self.aim, Aim::Join) {
                let joins = stream::iter(self.groups(run)).map(|group| self.join(group));
                nodes.extend(joins.buffered(READS_AT_ONCE).concat().await);
            } else {
                let moves = stream::iter(run).map(|leaf| self.leaf(leaf.clone()));
                nodes.extend(moves.buffered(READS_AT_ONCE).collect::<Vec<_>>().await);
            }
        }
        let is_joined = page.is_joined || matches!(self.aim, Aim::Join) && !self.is_cut_short.get();
        let has_changed = self.dropped.borrow().len() > dropped_before
            || is_joined != page.is_joined
            || matches!(self.aim, Aim::Flatten)
            || matches!(self.aim, Aim::Empty(bands) if page.lies_in(bands));
        if !has_changed {
            return Node::Done(page);
        }
        if flattens && page.height > 1 {
            self.site.mark(Mark::IndexFlattened);
        }
        self.spend(nodes.len() * NODE_BYTES);
        self.dropped.borrow_mut().extend(opened);
        Node::Page { nodes, is_joined }
    }

    /// The pieces that a page lists and that are not released, or all such leaves under it. Adds the
    /// extents of the pages read to `opened`.
    async fn list(
        &self,
        page: &Piece,
        flattens: bool,
        opened: &mut Vec<Extent>,
    ) -> Result<Vec<Piece>, Unreadable> {
        let mut pieces = vec![page.clone()];
        loop {
            let pages = pieces.iter().filter(|piece| piece.height > 0);
            opened.extend(pages.flat_map(|page| &page.extents));
            let open = async |piece: Piece| match piece.height {
                0 => Ok(vec![piece]),
                _ => self.site.reads.children(&piece, Priority::Upkeep).await,
            };
            pieces = stream::iter(pieces).map(open).buffered(READS_AT_ONCE).try_concat().await?;
            pieces.retain(|piece| piece.end() > self.released);
            if !flattens || pieces.iter().all(|piece| piece.height == 0) {
                return Ok(pieces);
            }
        }
    }

    async fn read(&self, leaf: &Piece) -> Result<Bytes, Unreadable> {
        self.site.bands.read(leaf.extents.iter(), Priority::Upkeep).await
    }

    async fn leaf(&self, leaf: Piece) -> Node {
        let is_due = match self.aim {
            Aim::Empty(bands) => leaf.lies_in(bands) && leaf.end() > self.unneeded_to,
            Aim::GiveUp(lost) => lost.has(&leaf),
            Aim::Flatten | Aim::Join => false,
        };
        if !(is_due && self.has_budget()) {
            return Node::Done(leaf);
        }
        let moves = matches!(self.aim, Aim::Empty(_));
        self.spend(if moves { leaf.stored_bytes() as usize + NODE_BYTES } else { 0 });
        match self.read(&leaf).await {
            Ok(bytes) if moves => {
                self.drop_piece(&leaf);
                // A buffer for IO is whole blocks long.
                Node::Chunk(leaf, Bytes::copy_from_slice(&bytes))
            }
            Ok(_) => Node::Done(leaf),
            Err(_) => self.unreadable(leaf),
        }
    }

    /// Cuts leaves into the runs that could each be one chunk.
    fn groups<'b>(&self, leaves: &'b [Piece]) -> Vec<&'b [Piece]> {
        let mut group: Option<(u64, u64)> = None;
        let belongs = |last: &Piece, next: &Piece| {
            let (bytes, first_stored) =
                group.take().unwrap_or((last.stored_bytes(), last.first_stored()));
            let bytes = bytes.saturating_add(next.stored_bytes());
            let belongs = !(last.is_gap || next.is_gap)
                && (last.end() == next.start() && last.end() > self.unneeded_to)
                && bytes <= self.site.options.chunk_bytes as u64
                && next.stored.saturating_sub(first_stored) <= self.longest_span;
            group = belongs.then_some((bytes, first_stored));
            belongs
        };
        leaves.chunk_by(belongs).collect()
    }

    async fn join(&self, group: &[Piece]) -> Vec<Node> {
        let kept = || group.iter().cloned().map(Node::Done).collect();
        if group.len() == 1 || !self.has_budget() {
            return kept();
        }
        let mut whole = group[0].clone();
        group[1..].iter().for_each(|leaf| whole.cover(leaf));
        self.spend(whole.bytes as usize + NODE_BYTES);
        let read = async |leaf: &Piece| {
            Ok::<_, Unreadable>(leaf.entries(Bytes::copy_from_slice(&self.read(leaf).await?))?)
        };
        let Ok(entries) = stream::iter(group).map(read).buffered(READS_AT_ONCE).try_concat().await
        else {
            return kept();
        };
        let (mut rest, mut nodes) = (&entries[..], Vec::new());
        while !rest.is_empty() {
            let (piece, bytes, left) = encode_chunk(rest, usize::MAX);
            let Piece { stored, stored_span, .. } = whole;
            nodes.push(Node::Chunk(Piece { stored, stored_span, ..piece }, bytes));
            rest = left;
        }
        self.site.mark(Mark::ChunksJoined);
        group.iter().for_each(|leaf| self.drop_piece(leaf));
        nodes
    }
}
