//! Writes bytes to bands as stripes, and makes them durable.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

use bytes::Bytes;
use futures_lite::future::yield_now;
use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use stripelog_disk::{DiskId, Fault, Member, Term, Tier, Traffic};
use stripelog_ec::{Grid, block::PAYLOAD_BYTES};

use super::{Bands, STRIPES_PER_WRITE};
use crate::{
    Error, Result,
    format::{BandRecord, Extent},
    space::{Allocation, Kind, NoSpace},
};

/// Encoding pauses after this much, so that commits on the same thread are not held up.
const BYTES_BETWEEN_YIELDS: usize = 512 << 10;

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
    current: &'a [u8],
}

impl<'a, I: Iterator<Item = &'a [u8]>> Source<'a, I> {
    fn take(&mut self, at_most: usize) -> &'a [u8] {
        while self.current.is_empty() {
            self.current = self.parts.next().expect("the parts are as long as promised");
        }
        self.current.split_off(..at_most.min(self.current.len())).expect("within the part")
    }
}

impl Bands {
    /// Durably writes `parts`, which are `bytes` long together, `user_bytes` of them the user's.
    /// Must be polled to its end, so that no write outlives the pins.
    pub async fn write<'a>(
        &self,
        kind: Kind,
        parts: impl Iterator<Item = &'a [u8]>,
        bytes: u64,
        user_bytes: u64,
    ) -> Result<Allocation> {
        let allocation = self.space.allocate(kind, bytes, self.stripe_rows);
        let allocation = allocation.map_err(|NoSpace| Error::Full)?;
        let mut source = Source { parts, current: &[] };
        let written_to = RefCell::new(BTreeMap::new());
        let failure = Cell::new(None);
        let mut user_bytes_left = user_bytes as usize;

        let mut in_flight = FuturesUnordered::new();
        for stripe in self.stripes(&allocation) {
            while in_flight.len() >= STRIPES_PER_WRITE {
                in_flight.next().await;
            }
            if let Some(fault) = failure.take() {
                failure.set(Some(fault));
                break;
            }
            let encoded = futures_lite::future::or(self.encode(&stripe, &mut source), async {
                while in_flight.next().await.is_some() {}
                std::future::pending().await
            });
            let encoded = encoded.await;
            let payload = user_bytes_left.min(stripe.filled);
            user_bytes_left -= payload;
            let traffic = if kind.is_metadata() {
                Traffic::of_metadata(encoded.len())
            } else {
                Traffic::of_grid(stripe.grid, stripe.filled, payload)
            };
            self.members.context.count(Tier::Hdd, traffic);
            let (written_to, failure) = (&written_to, &failure);
            in_flight.push(async move {
                if let Err(fault) = self.send(&stripe, encoded, written_to).await {
                    failure.set(Some(fault));
                }
            });
        }
        in_flight.count().await;

        let unwritable = |fault: Fault| Error::Unwritable(fault.to_string());
        failure.take().map_or(Ok(()), Err).map_err(unwritable)?;
        let written_to = written_to.into_inner();
        let flushes = join_all(written_to.values().map(|(hdd, term)| hdd.flush(*term))).await;
        flushes.into_iter().collect::<Result<(), _>>().map_err(unwritable)?;
        Ok(allocation)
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
                self.describe(&stripe.run, shard, stripe.row + row as u32)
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
        let writes = stripe.band.zones.iter().enumerate().map(|(shard, &zone)| {
            let (hdd, start) = self.members.locate(zone).expect("open bands lie on active disks");
            let term = self.members.term(hdd.label.disk).expect("open bands lie on active disks");
            written_to.borrow_mut().insert(hdd.label.disk, (hdd.clone(), term));
            let data = encoded.slice(stripe.grid.shard_range(shard));
            hdd.write(term, start + u64::from(stripe.row), data)
        });
        join_all(writes).await.into_iter().collect()
    }
}
