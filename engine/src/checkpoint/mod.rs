//! Freeze, flush, publish, release.
//!
//! Any step may fail with a disk. Nothing is freed until a root is published, so the state stays
//! whole, and the next try, in a new epoch, writes it anew.

mod agenda;
mod chain;
mod flush;
mod fold;
mod reclaim;
mod recount;
mod rewrite;

use std::{cell::RefCell, rc::Rc};

use futures_channel::oneshot;
use prost::Message;
use stripelog_disk::Tier;
use stripelog_wal::{Position, Stream};

use crate::{
    Error, Options, Result,
    band::Bands,
    catalog::{Catalog, Freeze, FrozenLog},
    format::{Delta, LogId, Piece, Root, WalRecord},
    mark::Mark,
    members::{Members, Roots},
    read::Reads,
    space::{Need, Pin},
};
pub(crate) use agenda::Agenda;
use chain::Chain;
pub(crate) use chain::restore;
pub(crate) use rewrite::{Applied, Batch, Node, Rewrite};

pub(crate) struct Checkpointer {
    bands: Rc<Bands>,
    reads: Rc<Reads>,
    catalog: Rc<RefCell<Catalog>>,
    options: Options,
    roots: Roots,
    chain: Chain,
    agenda: Rc<Agenda>,
    /// What to tell the cleaner once the next root is published.
    applied: Option<(oneshot::Sender<Applied>, Applied)>,
    /// Of the bands under buffered entries that bypassed the WAL.
    pins: Vec<Pin>,
    has_backlog: bool,
    /// The fanout that every index has been folded to.
    fanout: usize,
    /// How many pages the last checkpoint wrote.
    folded_pages: usize,
    has_epoch: bool,
}

impl Checkpointer {
    pub fn new(
        bands: Rc<Bands>,
        reads: Rc<Reads>,
        catalog: Rc<RefCell<Catalog>>,
        agenda: Rc<Agenda>,
        options: Options,
        roots: Roots,
    ) -> Self {
        agenda.scrub.set(roots.latest().scrub);
        if bands.members.bad_blocks() > 0 {
            agenda.must_rewrite_chain.set(true);
            bands.members.context.mark(Mark::DamagedChainRewritten);
        }
        Self {
            chain: Chain { links: roots.latest().chain.clone() },

            fanout: options.index_fanout,
            folded_pages: 0,
            bands,
            reads,
            catalog,
            options,
            roots,
            agenda,
            applied: None,
            pins: Vec::new(),
            has_backlog: false,
            has_epoch: false,
        }
    }

    fn members(&self) -> &Members {
        &self.bands.members
    }

    pub fn roots(&self) -> &Roots {
        &self.roots
    }

    /// Takes over the pins of bypass entries that are in the catalog's buffer.
    pub fn adopt(&mut self, pins: Vec<Pin>) {
        self.pins.extend(pins);
    }

    /// Whether a checkpoint would write or free anything.
    pub fn has_work(&self) -> bool {
        self.needs_link()
            || self.bands.space.table().has_unused()
            || self.agenda.scrub.get() != self.roots.latest().scrub
    }

    fn needs_link(&self) -> bool {
        self.agenda.must_rewrite_chain.get()
            || self.agenda.rewrites.borrow().is_some()
            || self.bands.space.table().has_repairs()
            || self.catalog.borrow().has_changes()
            || self.affordable_fanout() < self.fanout
    }

    /// Whether the last checkpoint left space to reclaim for the next.
    pub fn has_backlog(&self) -> bool {
        self.has_backlog
    }

    /// Runs `job`, in a new epoch whenever the disks have changed, until it ends with them
    /// unchanged. No other write to bands or rings may be under way.
    pub async fn persist<T>(
        &mut self,
        mut job: impl AsyncFnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        loop {
            let outcome = match self.ensure_epoch().await {
                Ok(()) => job(self).await,
                Err(error) => Err(error),
            };
            if self.members().is_settled() {
                return outcome;
            }
        }
    }

    /// Makes the next [`Checkpointer::persist`] start a new epoch, as a new stream needs.
    pub fn end_epoch(&mut self) {
        self.has_epoch = false;
    }

    async fn ensure_epoch(&mut self) -> Result<()> {
        if self.has_epoch && self.members().is_settled() {
            return Ok(());
        }
        self.has_epoch = false;
        self.roots.reserve(&self.bands.members).await?;
        if self.bands.space.table().begin_epoch(self.roots.epoch()) {
            self.agenda.must_rewrite_chain.set(true);
        }
        self.agenda.epochs.set(self.agenda.epochs.get() + 1);
        self.bands.demand.note_dirt();
        // Disks that are back may have the pages that a reclaim lacked.
        self.catalog.borrow_mut().reclaims.retry();
        self.has_epoch = true;
        Ok(())
    }

    /// Publishes the root as it was found, with its stream ending before `end_frame`. Recovery does
    /// so before it writes to bands, which later frames or unpublished roots might name.
    pub async fn seal(&mut self, end_frame: Option<u64>) -> Result<()> {
        let mut root = self.roots.latest().clone();
        if let Some(wal) = &mut root.wal {
            wal.sealed_at = end_frame;
        }
        self.roots.publish(&self.bands.members, root).await
    }

    /// Frees the buffer's memory without a checkpoint.
    pub async fn spill(&mut self) -> Result<()> {
        self.agenda.must_rewrite_chain.set(true);
        let now = self.members().clock.now();
        let Freeze { logs, .. } = self.catalog.borrow_mut().freeze(false, now);
        let ids = self.flush(logs, now).await?;
        self.fold(ids).await
    }

    /// Checkpoints, and names a new stream, in this epoch, as the WAL.
    pub async fn begin_stream(&mut self) -> Result<(Stream, Position)> {
        let stream = self.members().new_stream(self.roots.epoch(), self.options.buffer_bytes());
        let start = Position::first(&self.members().context, &stream);
        self.checkpoint(Some(WalRecord::of(&stream, &start)), || ()).await?;
        Ok((stream, start))
    }

    /// Makes the catalog, as it is at the first poll, durable without the WAL before `wal`. Calls
    /// `on_flushed` when the buffer's memory is free.
    pub async fn checkpoint(
        &mut self,
        wal: Option<WalRecord>,
        on_flushed: impl FnOnce(),
    ) -> Result<()> {
        if self.needs_link() {
            let written = self.write_link(on_flushed).await;
            written.inspect_err(|_| {
                self.members().context.mark(Mark::CheckpointFailed);
                self.agenda.must_rewrite_chain.set(true);
                self.applied = None;
            })?;
        }
        let applied = self.applied.take();
        let context = &self.members().context;
        let mut root = Root {
            wal,
            chain: self.chain.links.clone(),
            ssd_traffic: context.traffic(Tier::Ssd),
            hdd_traffic: context.traffic(Tier::Hdd),
            scrub: self.agenda.scrub.get(),
            must_skip: false,
            ..self.roots.latest().clone()
        };
        self.bands.space.table().describe_in(&mut root);
        self.roots.publish(&self.bands.members, root).await?;
        self.bands.space.table().free_unused();
        if let Some((reply, applied)) = applied {
            let _ = reply.send(applied);
        }
        Ok(())
    }

    async fn write_link(&mut self, on_flushed: impl FnOnce()) -> Result<()> {
        let is_whole = self.agenda.must_rewrite_chain.take()
            || self.chain.is_long(self.metadata_bytes() as u64)
            || self.is_short_of_space();
        let (round, now) = (self.catalog.borrow().reclaims.next_turn(), self.members().clock.now());
        let Freeze { delta, logs, reclaims } = self.catalog.borrow_mut().freeze(is_whole, now);
        let is_dirty = !(logs.is_empty() && reclaims.is_empty());
        let ids = self.flush(logs, now).await?;
        on_flushed();
        self.rewrite().await?;
        // The next flush waits for these reads, but they must outpace the writing of pages.
        let pages = (8 * self.options.index_fanout).max(2 * self.folded_pages);
        let removed_logs =
            reclaim::reclaim(&self.bands, &self.reads, &self.catalog, reclaims, pages).await;
        self.has_backlog = !self.catalog.borrow().reclaims.has_reached(round);
        self.fold(ids).await?;
        if is_dirty {
            self.bands.demand.note_dirt();
        }
        let bands = self.bands.space.table().take_changes(is_whole);
        self.extend_chain(Delta { removed_logs, bands, ..delta }, is_whole).await
    }

    async fn rewrite(&mut self) -> Result<()> {
        let Some(Batch { rewrites, reply, .. }) = self.agenda.rewrites.take() else {
            return Ok(());
        };
        match rewrite::apply(&self.bands, &self.reads, &self.catalog, rewrites).await {
            Ok(applied) => self.applied = Some((reply, applied)),
            Err(Error::Full) => {
                drop(reply.send(Applied { lacked_room: true, ..Applied::default() }))
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Adds the indexes to `delta`, in as many links as keep memory within bounds. Nothing else
    /// changes them meanwhile.
    async fn extend_chain(&mut self, mut delta: Delta, is_whole: bool) -> Result<()> {
        if is_whole {
            self.chain.clear(&self.bands);
        }
        let (next_log, clock, mut bytes) = (delta.next_log, delta.clock, 0);
        let ids = self.catalog.borrow_mut().take_changed_indexes(is_whole);
        for id in ids {
            if bytes > self.options.link_bytes() {
                let full =
                    std::mem::replace(&mut delta, Delta { next_log, clock, ..Delta::default() });
                self.chain.extend(&self.bands, full, is_whole).await?;
                bytes = 0;
            }
            let change = self.catalog.borrow_mut().take_index_change(id, is_whole);
            bytes += change.as_ref().map_or(0, Message::encoded_len);
            delta.indexes.extend(change);
        }
        self.chain.extend(&self.bands, delta, is_whole).await
    }

    async fn flush(&mut self, logs: Vec<FrozenLog>, now: u64) -> Result<Vec<LogId>> {
        let (pieces, _pins) = flush::flush(&self.bands, &logs, self.options.chunk_bytes).await?;
        pieces.iter().for_each(|(_, piece)| self.bands.space.table().hold(&piece.extents));
        let bytes = pieces.iter().map(|(_, piece)| piece.bytes).fold(0, u64::saturating_add);
        self.agenda.flushed_bytes.set(self.agenda.flushed_bytes.get().saturating_add(bytes));
        // Rounded up, so that nothing seems older than it is.
        let stamped =
            pieces.into_iter().map(|(id, piece)| (id, Piece { stored: now + 1, ..piece }));
        self.catalog.borrow_mut().install(stamped, &logs);
        self.pins.clear();
        Ok(logs.into_iter().map(|log| log.id).collect())
    }

    fn metadata_bytes(&self) -> usize {
        self.catalog.borrow().metadata_bytes() + self.bands.space.table().memory_bytes()
    }

    fn is_short_of_space(&self) -> bool {
        let need = Need { data_bytes: 0, metadata_bytes: self.metadata_bytes() as u64 };
        !self.bands.space.table().reserve().zones_fit(need)
    }

    /// Smaller pages leave fewer pieces in memory, at the cost of more reads.
    fn affordable_fanout(&self) -> usize {
        let fanout = match 4 * self.metadata_bytes() / self.options.metadata_bytes() {
            0 | 1 => usize::MAX,
            2 => 4,
            _ => 2,
        };
        fanout.min(self.options.index_fanout)
    }

    async fn fold(&mut self, changed: Vec<LogId>) -> Result<()> {
        let fanout = self.affordable_fanout();
        let logs = if fanout < self.fanout { self.catalog.borrow().logs.ids() } else { changed };
        self.folded_pages =
            fold::fold(&self.bands, &self.catalog, &self.agenda, logs, fanout).await?;
        self.fanout = fanout;
        Ok(())
    }
}
