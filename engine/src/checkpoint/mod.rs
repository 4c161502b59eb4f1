//! Freeze, flush, publish, release.
//!
//! Any step may fail with a disk. Nothing is freed until a root is published, so the state stays
//! whole, and the next try, in a new epoch, writes it anew.

mod chain;
mod flush;
mod fold;
mod reclaim;

use std::{cell::RefCell, rc::Rc};

use stripelog_disk::Tier;
use stripelog_wal::{Position, Stream};

use crate::{
    Options, Result,
    band::Bands,
    catalog::{Catalog, Freeze, FrozenLog},
    format::{Delta, LogId, Root, WalRecord},
    mark::Mark,
    members::{Members, Roots},
    read::Reads,
    space::{Need, Pin},
};
use chain::Chain;
pub(crate) use chain::restore;

pub(crate) struct Checkpointer {
    bands: Rc<Bands>,
    reads: Rc<Reads>,
    catalog: Rc<RefCell<Catalog>>,
    options: Options,
    roots: Roots,
    chain: Chain,
    /// Set while the chain lacks changes that the catalog no longer lists, or lacks parity.
    must_rewrite: bool,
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
        options: Options,
        roots: Roots,
    ) -> Self {
        let must_rewrite = bands.members.bad_blocks() > 0;
        if must_rewrite {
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
            must_rewrite,
            pins: Vec::new(),
            has_backlog: false,
            has_epoch: false,
        }
    }

    fn members(&self) -> &Members {
        &self.bands.members
    }

    /// Takes over the pins of bypass entries that are in the catalog's buffer.
    pub fn adopt(&mut self, pins: Vec<Pin>) {
        self.pins.extend(pins);
    }

    /// Whether a checkpoint would write or free anything.
    pub fn has_work(&self) -> bool {
        self.needs_link() || self.bands.space.table().has_unused()
    }

    fn needs_link(&self) -> bool {
        self.must_rewrite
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
        self.must_rewrite |= self.bands.space.table().begin_epoch(self.roots.epoch());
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
        self.must_rewrite = true;
        let Freeze { logs, .. } = self.catalog.borrow_mut().freeze(false);
        let ids = self.flush(logs).await?;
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
            written.inspect_err(|_| self.members().context.mark(Mark::CheckpointFailed))?;
        }
        let context = &self.members().context;
        let mut root = Root {
            wal,
            chain: self.chain.links.clone(),
            ssd_traffic: context.traffic(Tier::Ssd),
            hdd_traffic: context.traffic(Tier::Hdd),
            ..self.roots.latest().clone()
        };
        self.bands.space.table().describe_in(&mut root);
        self.roots.publish(&self.bands.members, root).await?;
        self.bands.space.table().free_unused();
        Ok(())
    }

    async fn write_link(&mut self, on_flushed: impl FnOnce()) -> Result<()> {
        let is_whole = self.must_rewrite || self.chain.is_long() || self.is_short_of_space();
        self.must_rewrite = true;
        let round = self.catalog.borrow().reclaims.next_turn();
        let Freeze { delta, logs, reclaims } = self.catalog.borrow_mut().freeze(is_whole);
        let ids = self.flush(logs).await?;
        on_flushed();

        // The next flush waits for these reads, but they must outpace the writing of pages.
        let pages = (8 * self.options.index_fanout).max(2 * self.folded_pages);

        let removed_logs =
            reclaim::reclaim(&self.bands, &self.reads, &self.catalog, reclaims, pages).await;
        self.has_backlog = !self.catalog.borrow().reclaims.has_reached(round);
        self.fold(ids).await?;
        let delta = Delta {
            indexes: self.catalog.borrow_mut().take_index_changes(is_whole),
            removed_logs,
            bands: self.bands.space.table().take_changes(is_whole),
            ..delta
        };
        self.chain.extend(&self.bands, delta, is_whole).await?;
        self.must_rewrite = false;
        Ok(())
    }

    async fn flush(&mut self, logs: Vec<FrozenLog>) -> Result<Vec<LogId>> {
        let (pieces, _pins) = flush::flush(&self.bands, &logs, self.options.chunk_bytes).await?;
        pieces.iter().for_each(|(_, piece)| self.bands.space.table().hold(&piece.extents));
        self.catalog.borrow_mut().install(pieces.into_iter(), &logs);
        self.pins.clear();
        Ok(logs.into_iter().map(|log| log.id).collect())
    }

    fn metadata_bytes(&self) -> usize {
        self.catalog.borrow().metadata_bytes() + self.bands.space.table().memory_bytes()
    }

    fn is_short_of_space(&self) -> bool {
        let need = Need { data_bytes: 0, metadata_bytes: self.metadata_bytes() as u64 };
        !self.bands.space.table().fits(need)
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
        self.folded_pages = fold::fold(&self.bands, &self.catalog, logs, fanout).await?;
        self.fanout = fanout;
        Ok(())
    }
}
