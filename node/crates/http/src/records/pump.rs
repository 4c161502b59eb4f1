//! Moves a selection of records from the logs to a client.
//!
//! It works in short turns, and holds memory only during one. So readers share the budget fairly, and
//! one that waits for new records, or for its quota, holds none.

use std::{io::Write, iter, mem, ops::Bound, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use stripelog_access::Right;
use stripelog_engine::{Entry, Error, Offset};
use tokio::{task::spawn_blocking, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{
    outlet::Outlet,
    selection::{Place, Selection},
};
use crate::{caller::Caller, parts::Parts, refusal::Refusal};

/// For the first entries of a turn, an inflated one, and the chunks on their way out.
const BASE_BYTES: usize = 4 << 20;
/// A turn ends once it has read this much.
const TURN_BYTES: usize = 32 << 20;
/// While others wait for memory, it ends once it has sent this much.
const SHORT_TURN_BYTES: usize = 1 << 20;

pub(super) struct Pump {
    node: Arc<Parts>,
    caller: Arc<Caller>,
    selection: Selection,
    /// What the next turn starts with.
    reserve_bytes: usize,
}

/// What came of writing some entries.
struct Progress {
    next: Offset,
    wanted: u64,
    pause: Duration,
    /// Whether the turn must end, for a quota or for others. Some entries may be left.
    gives_way: bool,
}

impl Pump {
    pub fn new(node: Arc<Parts>, caller: Caller, selection: Selection) -> Self {
        Self { node, caller: Arc::new(caller), selection, reserve_bytes: BASE_BYTES }
    }

    pub async fn run(mut self, outlet: Outlet, stop: CancellationToken) {
        let (caller, topic) = (self.caller.clone(), self.selection.topic.clone());
        let outcome = tokio::select! {
            outcome = self.send_all(&outlet, &stop) => outcome,
            () = caller.principal.loses(Right::Read, &topic) => Err(caller.lacks(Right::Read, &topic)),
            () = outlet.abandoned() => Ok(()),
        };
        if let Err(refusal) = outcome {
            outlet.fail(refusal).await;
        }
    }

    async fn send_all(&mut self, outlet: &Outlet, stop: &CancellationToken) -> Result<(), Refusal> {
        // Taken before the next turn, so that a read that is done ends at once.
        let mut pause = Duration::ZERO;
        loop {
            let topics_changed = self.node.topics.changed();
            self.selection.widen(&self.node)?;
            let ends = self
                .selection
                .places
                .values()
                .map(|it| Ok((it.clone(), it.partition.watch.offsets()?.end)));
            for (mut place, end) in ends.collect::<Result<Vec<_>, Error>>()? {
                while self.selection.wanted > 0 && place.next.is_none_or(|next| next < end) {
                    if !pause.is_zero() {
                        sleep(pause).await;
                    }
                    pause = self.take_turn(&mut place, end, outlet).await?;
                }
                self.selection.places.insert(place.partition.number, place);
            }
            if !self.selection.follows || self.selection.wanted == 0 {
                return Ok(());
            }
            let places = self.selection.places.values();
            let mut news: FuturesUnordered<_> =
                places.map(|it| it.partition.watch.past(it.next.unwrap_or_default())).collect();
            tokio::select! {
                biased;
                () = stop.cancelled() => return Err(Refusal::unavailable("the node is stopping")),
                () = topics_changed => {}
                _ = news.next() => {}
            }
        }
    }

    /// Moves `place` towards `end`. Gives how long to pause for the quotas.
    async fn take_turn(
        &mut self,
        place: &mut Place,
        end: Offset,
        outlet: &Outlet,
    ) -> Result<Duration, Refusal> {
        let reserve_bytes = mem::replace(&mut self.reserve_bytes, BASE_BYTES);
        let mut permit = self.node.gate.reserve_for_reader(reserve_bytes).await;
        // A read that stops at the log's end would not learn that what followed is lost.
        let from = place.next.map_or(Bound::Unbounded, Bound::Included);
        let mut reader =
            place.partition.log.read((from, Bound::Unbounded)).times(self.selection.times);
        let mut read_bytes = 0;
        while read_bytes < TURN_BYTES && self.selection.wanted > 0 {
            let first = match reader.next().await {
                Ok(Some(entry)) if entry.offset < end => entry,
                Ok(_) => {
                    place.next = place.next.max(reader.start()).max(Some(end));
                    break;
                }
                Err(Error::Skipped { offsets, .. }) => {
                    place.next = Some(offsets.end);
                    break;
                }
                Err(error) => return Err(error.into()),
            };
            let fetched = iter::once(first).chain(iter::from_fn(|| reader.next_fetched()));
            let entries: Vec<Entry> = fetched.collect();
            let bytes: usize = entries.iter().map(|it| size_of::<Entry>() + it.data.len()).sum();
            // After the first fetch, as much again is being read ahead.
            let needed = BASE_BYTES / 2 + if read_bytes == 0 { bytes } else { 2 * bytes };
            if !permit.try_cover(needed) {
                // The next turn fetches less, unless this was the least that there is.
                self.reserve_bytes = if read_bytes == 0 { needed } else { BASE_BYTES };
                break;
            }
            read_bytes += bytes;
            let start = place.next.or(reader.start()).unwrap_or_default();
            let write = self.writing(place.partition.number, entries, start, outlet.clone());
            let progress;
            (progress, permit) = spawn_blocking(move || (write(), permit)).await?;
            let Progress { next, wanted, pause, gives_way } = progress?;
            (place.next, self.selection.wanted) = (Some(next), wanted);
            if gives_way {
                return Ok(pause);
            }
        }
        Ok(Duration::ZERO)
    }

    /// Work for a blocking thread, which may stop early.
    fn writing(
        &self,
        partition: u32,
        entries: Vec<Entry>,
        start: Offset,
        outlet: Outlet,
    ) -> impl FnOnce() -> Result<Progress, Refusal> + use<> {
        let (caller, topic) = (self.caller.clone(), self.selection.topic.clone());
        let (times, wanted) = (self.selection.times, self.selection.wanted);
        let gate = self.node.gate.clone();
        move || {
            let (mut writer, mut progress) = (
                outlet.writer(),
                Progress { next: start, wanted, pause: Duration::ZERO, gives_way: false },
            );
            let mut outcome = Ok(());
            for entry in &entries {
                let (before, offsets) =
                    (writer.written_bytes(), start.max(entry.offset).0..entry.end().0);
                outcome =
                    writer.write_entry(partition, entry, offsets, times, &mut progress.wanted);
                progress.next = entry.end();
                progress.pause =
                    caller.charge(Right::Read, &topic, writer.written_bytes() - before);
                progress.gives_way = !progress.pause.is_zero()
                    || (writer.written_bytes() >= SHORT_TURN_BYTES && gate.is_contended());
                if outcome.is_err() || progress.wanted == 0 || progress.gives_way {
                    break;
                }
            }
            writer.flush().map_err(Refusal::unavailable)?;
            outcome.map(|()| progress)
        }
    }
}
