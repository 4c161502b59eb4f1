//! Writes bytes to bands as stripes, and makes them durable.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, VecDeque},
    rc::Rc,
};

use bytes::Bytes;
use futures_lite::future::yield_now;
use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use stripelog_disk::{DiskId, Fault, Member, Priority, Term, Tier, Traffic};
use stripelog_ec::{Grid, block::PAYLOAD_BYTES, prefetch};

use super::{Bands, STRIPES_PER_WRITE, shard::describe};
use crate::{
    Error, Result,
    format::{BandRecord, Extent},
    space::{Allocation, NoSpace, Purpose},
};

/// Encoding pauses after this much, so that commits on the same thread are not held up.
const BYTES_BETWEEN_YIELDS: usize = 512 << 10;
const PARTS_AHEAD: usize = 4;

/// What the bytes of a write count as.
#[derive(Clone, Copy)]
pub(crate) enum Content {
    /// So many of them are the user's.
    Fresh(u64),
    Moved,
    Metadata,
}

struct Stripe {
    band: Rc<BandRecord>,
    run: Extent,
    row: u32,
    grid: Grid,
    filled: usize,
}

/// The bytes to write, in parts of any length.
struct Source<'a, I> {
    parts: I,
    /// The next few. Entries of one log lie far apart in memory, so each is a miss in the cache.
    coming: VecDeque<&'a [u8]>,
    current: &'a [u8],
}

impl<'a, I: Iterator<Item = &'a [u8]>> Source<'a, I> {
    fn take(&mut self, at_most: usize) -> &'a [u8] {
        while self.current.is_empty() {
            while self.coming.len() < PARTS_AHEAD
                && let Some(part) = self.parts.next()
            {
                prefetch(part);
                self.coming.push_back(part);
            }
            self.current = self.coming.pop_front().expect("the parts are as long as promised");
        }
        self.current.split_off(..at_most.min(self.current.len())).expect("within the part")
    }
}

impl Bands {
    pub fn allocate(&self, purpose: impl Into<Purpose>, bytes: u64) -> Result<Allocation> {
        self.space.allocate(purpose.into(), bytes, self.stripe_rows).map_err(|NoSpace| Error::Full)
    }

    /// Allocates rows for `parts`, and [fills](Bands::fill) them.
    pub async fn write<'a>(
        &self,
        purpose: impl Into<Purpose>,
        parts: impl Iterator<Item = &'a [u8]> + Clone,
        content: Content,
    ) -> Result<Allocation> {
        let allocation =
            self.allocate(purpose, parts.clone().map(|part| part.len() as u64).sum())?;
        self.fill(&allocation, parts, content).await.map(|()| allocation)
    }

    /// Durably writes `parts`, which are as long together as `allocation`. Must be polled to its end, so
    /// that no write outlives the pins.
    pub async fn fill<'a>(
        &self,
        allocation: &Allocation,
        parts: impl Iterator<Item = &'a [u8]>,
        mut content: Content,
    ) -> Result<()> {
        let mut source = Source { parts, coming: VecDeque::new(), current: &[] };
        let written_to = RefCell::new(BTreeMap::new());
        let failure = Cell::new(None);

        let mut in_flight = FuturesUnordered::new();
        for stripe in self.stripes(allocation) {
            while in_flight.len() >= STRIPES_PER_WRITE {
                in_flight.next().await;
            }
            if let Some(fault) = failure.take() {
                failure.set(Some(fault));
                break;
            }
            let encode = async {
                (self.stripe_slots.acquire().await, self.encode(&stripe, &mut source).await)
            };
            let encoded = futures_lite::future::or(encode, async {
                while in_flight.next().await.is_some() {}
                std::future::pending().await
            });
            let (slot, encoded) = encoded.await;
            let traffic = match &mut content {
                Content::Fresh(user_bytes) => {
                    let payload = (*user_bytes).min(stripe.filled as u64);
                    *user_bytes -= payload;
                    Traffic::of_grid(stripe.grid, stripe.filled, payload as usize)
                }
                Content::Moved => Traffic::of_upkeep(encoded.len()),
                Content::Metadata => Traffic::of_metadata(encoded.len()),
            };
            self.members.context.count(Tier::Hdd, traffic);
            let (written_to, failure) = (&written_to, &failure);
            in_flight.push(async move {
                if let Err(fault) = self.send(&stripe, encoded, written_to).await {
                    failure.set(Some(fault));
                }
                drop(slot);
            });
        }
        in_flight.count().await;

        let unwritable = |fault: Fault| {
            if fault.is_full { Error::Full } else { Error::Unwritable(fault.to_string()) }
        };
        failure.take().map_or(Ok(()), Err).map_err(unwritable)?;
        let written_to = written_to.into_inner();
        let flushes = join_all(written_to.values().map(|(hdd, term)| hdd.flush(*term))).await;
        flushes.into_iter().collect::<Result<(), _>>().map_err(unwritable)
    }

    fn stripes(&self, allocation: &Allocation) -> Vec<Stripe> {
        let mut stripes = Vec::new();
        for run in &allocation.extents {
            let band = self.space.table().get(run.band()).expect("pinned");
            let code = band.code().expect("checked by the table");
            let grid = Grid { code, rows: run.stripe_rows as usize };
            for (index, at) in (0..).zip((0..run.len as usize).step_by(grid.capacity())) {
                let filled = grid.capacity().min(run.len as usize - at);
                let row = run.row + index * run.stripe_rows;
                stripes.push(Stripe { band: band.clone(), run: *run, row, grid, filled });
            }
        }
        stripes
    }

    async fn encode<'a>(
        &self,
        stripe: &Stripe,
        source: &mut Source<'a, impl Iterator<Item = &'a [u8]>>,
    ) -> Bytes {
        let grid = stripe.grid;
        let mut buffer = self.members.context.pool.take(grid.bytes());
        let mut at = 0;
        while at < stripe.filled {
            let pause_at = stripe.filled.min(at + BYTES_BETWEEN_YIELDS);
            while at < pause_at {
                let part = source.take(pause_at - at);
                grid.write(&mut buffer, at, part);
                at += part.len();
            }
            yield_now().await;
        }
        grid.pad(&mut buffer, stripe.filled);
        let step = BYTES_BETWEEN_YIELDS.div_ceil(grid.code.data() * PAYLOAD_BYTES);
        for first in (0..grid.rows).step_by(step) {
            if first > 0 {
                yield_now().await;
            }
            grid.seal(&mut buffer, first..grid.rows.min(first + step), |shard, row| {
                describe(
                    &self.members.context,
                    stripe.run.band(),
                    stripe.run.epoch,
                    shard,
                    stripe.row + row as u32,
                )
            });
        }
        buffer.freeze()
    }

    async fn send(
        &self,
        stripe: &Stripe,
        encoded: Bytes,
        written_to: &RefCell<BTreeMap<DiskId, (Rc<Member>, Term)>>,
    ) -> Result<(), Fault> {
        let writes =
            stripe.band.zones.iter().enumerate().map(|(shard, &zone)| {
                let (hdd, term, start) =
                    self.members.locate_active(zone).expect("open bands lie on active disks");
                written_to.borrow_mut().insert(hdd.label.disk, (hdd.clone(), term));
                let data = encoded.slice(stripe.grid.shard_range(shard));
                async move {
                    hdd.write(Priority::Urgent, term, start + u64::from(stripe.row), data).await
                }
            });
        join_all(writes).await.into_iter().collect()
    }
}
