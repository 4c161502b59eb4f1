//! Gives commits their places in the WAL, and answers none before all earlier ones are durable.

use std::{
    cell::RefCell,
    collections::VecDeque,
    rc::Rc,
    task::{Context, Poll},
    time::Instant,
};

use smallvec::SmallVec;
use stripelog_wal::Writer;

use super::{
    bypass::Judged,
    lane::Ticket,
    outlook::Outlook,
    plan::plan,
    request::{Answer, Caller, Change, Changes, Failure, Outputs, Request, tickets},
};
use crate::{
    Error, Latencies, Options, Result,
    band::Bands,
    catalog::{Catalog, Load},
    format::{Offset, Op, Piece, Placed, Timestamp, slice_extents},
    mark::Mark,
    space::{Allocation, Pin},
};

const FRAME_BYTES: usize = 1 << 20;

/// A commit whose answer is decided. A refusal waits its turn too: it rests on earlier commits, so
/// it must not be seen before they are durable.
struct Waiter {
    caller: Caller,
    answer: Answer,
    /// How many records must be durable first.
    after_records: u64,
    has_record: bool,
    load: Load,
    tickets: SmallVec<[Ticket; 1]>,
    pins: Vec<Pin>,
}

/// What answered commits no longer take.
#[derive(Default)]
pub(crate) struct Answered {
    pub(super) load: Load,
    pub weight: usize,
    /// The part of `weight` whose callers had dropped their futures.
    pub abandoned_weight: usize,
    /// Of the appends that succeeded.
    pub latencies: Latencies,
    /// The clock is read once for all that are answered together.
    now: Option<Instant>,
}

impl Answered {
    pub(super) fn answer(&mut self, caller: Caller, answer: Answer) {
        self.weight += caller.weight;
        if let (Some(began), Ok(_)) = (caller.appended_at, &answer) {
            self.latencies.note(self.now.get_or_insert_with(Instant::now).duration_since(began));
        }
        if caller.reply.send(answer).is_err() {
            self.abandoned_weight += caller.weight;
        }
    }
}

pub(super) struct Sequencer {
    pub wal: Writer,
    bands: Rc<Bands>,
    catalog: Rc<RefCell<Catalog>>,
    max_record_bytes: usize,
    outlook: Outlook,
    /// The arrival time in force at the end of the WAL's queue, if known.
    clock: Option<Timestamp>,
    records: u64,
    durable_records: u64,
    waiters: VecDeque<Waiter>,
    /// Of the bands under bypass entries that have reached the catalog.
    pub pins: Vec<Pin>,
    ops: Vec<Op>,
}

impl Sequencer {
    pub fn new(
        bands: Rc<Bands>,
        catalog: Rc<RefCell<Catalog>>,
        options: &Options,
        max_record_bytes: usize,
    ) -> Self {
        let frame_bytes = FRAME_BYTES.min(options.buffer_bytes() / 16);
        Self {
            wal: Writer::new(bands.members.context.clone(), frame_bytes),
            max_record_bytes,
            bands,
            catalog,
            outlook: Outlook::default(),
            clock: None,
            records: 0,
            durable_records: 0,
            waiters: VecDeque::new(),
            pins: Vec::new(),
            ops: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }

    pub fn enter(&mut self, judged: Judged, now: Timestamp) {
        let Judged { request: Request { mut changes, caller }, reservation, outcome } = judged;
        let records_before = self.records;
        let recorded = outcome.and_then(|placed| {
            let outputs = self.record(&mut changes, placed.as_ref(), now)?;
            Ok((outputs, placed.map_or_else(Vec::new, |placed| placed.pins)))
        });
        self.ops.clear();
        let (answer, tickets, pins) = match recorded {
            Ok((outputs, pins)) => (Ok(outputs), tickets(changes).collect(), pins),
            Err(error) => {
                if matches!(error, Error::Aborted(_)) {
                    self.bands.members.context.mark(Mark::AbortedAfterFailure);
                }
                (Err(Failure::new(error, tickets(changes))), SmallVec::new(), Vec::new())
            }
        };
        self.waiters.push_back(Waiter {
            caller,
            answer,
            after_records: self.records,
            has_record: self.records > records_before,
            load: reservation.load,
            tickets,
            pins,
        });
    }

    fn record(
        &mut self,
        changes: &mut Changes,
        placed: Option<&Allocation>,
        now: Timestamp,
    ) -> Result<Outputs> {
        let catalog = self.catalog.borrow();
        let mut draft = self.outlook.draft(&catalog, self.records + 1);
        let mut outputs = Outputs::new();
        for change in changes.iter_mut() {
            self.ops.extend(plan(change, &mut draft, &mut outputs)?);
        }
        if self.ops.is_empty() {
            return Ok(outputs);
        }
        if let Some(allocation) = placed {
            refer_to_bands(&mut self.ops, changes, allocation, &self.bands, now);
        }
        let bytes = self.ops.iter().chain([&Op::Clock(now)]).map(Op::max_encoded_bytes).sum();
        if bytes > self.max_record_bytes {
            let what = "a commit with names, keys and entry headers";
            return Err(Error::too_large(what, bytes, self.max_record_bytes));
        }
        draft.keep();

        let clock = (self.clock.replace(now) != Some(now)).then_some(Op::Clock(now));
        let user_bytes = self.ops.iter().map(Op::user_bytes).sum();
        let ops = clock.iter().chain(&self.ops);
        self.wal.push(user_bytes, |out| ops.for_each(|op| op.encode(out, now)));
        self.records += 1;
        Ok(outputs)
    }

    /// Applies the frames that have become durable, and answers. Says whether there were any.
    pub fn poll(&mut self, cx: &mut Context<'_>, answered: &mut Answered) -> bool {
        let before = (self.durable_records, self.waiters.len());
        while let Poll::Ready(frame) = self.wal.poll_durable(cx) {
            let applied = self.catalog.borrow_mut().apply_frame(frame.payload, frame.memory_bytes);
            applied.expect("the frame was checked against the outlook");
            self.durable_records += frame.records as u64;
        }
        if self.durable_records > before.0 {
            self.outlook.retire(self.durable_records);
        }
        let due =
            self.waiters.partition_point(|waiter| waiter.after_records <= self.durable_records);
        // Last first, so that a caller who waits for the oldest is woken once, and finds them all done.
        for mut waiter in self.waiters.drain(..due).rev() {
            self.pins.append(&mut waiter.pins);
            answered.load = answered.load + waiter.load;
            answered.answer(waiter.caller, waiter.answer);
        }
        self.waiters.len() != before.1
    }

    /// Fails every commit that is not durable. No fragment may be in flight.
    pub fn abandon(&mut self, cause: &str, answered: &mut Answered) {
        self.wal.abandon();
        (self.outlook, self.clock, self.records) = (Outlook::default(), None, self.durable_records);
        for waiter in self.waiters.drain(..) {
            let error = if waiter.has_record { Error::OutcomeUnknown } else { Error::Unwritable };
            let error = error(cause.to_owned());
            let failure = match waiter.answer {
                Ok(_) => Failure::new(error, waiter.tickets),
                Err(mut failure) => {
                    failure.error = error;
                    failure
                }
            };
            answered.load = answered.load + waiter.load;
            answered.answer(waiter.caller, Err(failure));
        }
    }
}

/// Replaces the bytes of the appends among `ops` with their places in `allocation`.
fn refer_to_bands(
    ops: &mut [Op],
    changes: &Changes,
    allocation: &Allocation,
    bands: &Bands,
    now: Timestamp,
) {
    let describe = |pin: &Pin| bands.space.table().describe_for_wal(pin.band());
    let mut described: Vec<_> = allocation.pins.iter().map(describe).collect();
    let mut at = 0;
    let mut chunks = changes.iter().filter_map(|change| match change {
        Change::Append { chunk, .. } => Some(chunk),
        _ => None,
    });
    for op in ops {
        if let Op::Append(log, entry) = op
            && let Some(chunk) = chunks.next()
            && !entry.data.is_empty()
        {
            let extents = slice_extents(&allocation.extents, at..at + entry.data.len() as u64);
            at += entry.data.len() as u64;
            let piece = match chunk {
                Some(piece) => Piece { start: 0, extents, ..(**piece).clone() },
                None => Piece {
                    extents,
                    bare_tag: Some(entry.tag.into()),
                    ..Piece::of_entry(&entry.clone().arrive(Offset(0), now))
                },
            };
            *op = Op::AppendPlaced(
                *log,
                Box::new(Placed { piece, bands: std::mem::take(&mut described) }),
            );
        }
    }
}
