//! Group commit: gathers records into frames and reports them durable in order.

use std::{
    collections::VecDeque,
    rc::Rc,
    task::{self, Poll},
};

use bytes::Bytes;
use futures_util::{
    FutureExt,
    future::{LocalBoxFuture, MaybeDone, join_all, maybe_done},
};
use stripelog_disk::{Context, Traffic};
use stripelog_ec::{
    Grid,
    block::{BLOCK_BYTES, PAYLOAD_BYTES},
};

use crate::{Mark, Position, Stream, fragment::FragmentTag};

const FRAMES_IN_FLIGHT: usize = 4;
/// Below this, a third frame would cost more in flushes than it saves in waiting.
const PLENTY_BYTES: usize = 256 << 10;
/// A shorter frame is not worth making its last records wait for the next one, unless one is due soon.
const CUT_FROM_ROWS: usize = 8;

/// Records that have become durable together.
pub struct Frame {
    /// The records, one after the other.
    pub payload: Bytes,
    /// How many there are.
    pub records: usize,
    /// The memory that `payload` holds on to.
    pub memory_bytes: usize,
}

#[derive(Clone, Copy)]
struct Record {
    bytes: usize,
    user_bytes: usize,
}

struct Flight {
    frame: Frame,
    end: Position,
    /// Whether every fragment became durable.
    written: MaybeDone<LocalBoxFuture<'static, bool>>,
}

struct Cursor {
    stream: Stream,
    released: Position,
    durable: Position,
    head: Position,
    next_ring: usize,
}

impl Cursor {
    fn ring_of(&self, shard: usize) -> usize {
        (self.next_ring + shard) % self.stream.rings.len()
    }

    fn used_blocks(&self, ring: usize) -> u64 {
        self.head.rings[ring] - self.released.rings[ring]
    }

    fn has_room(&self, grid: Grid) -> bool {
        (0..grid.code.shards()).all(|shard| {
            self.used_blocks(self.ring_of(shard)) + grid.rows as u64 <= self.stream.span_blocks
        })
    }
}

/// Writes records to a stream. It outlives streams: what one failed to make durable goes to the
/// next.
///
/// A failed write sets its disk aside and ends the stream, which the owner learns from the disks.
pub struct Writer {
    context: Rc<Context>,
    frame_bytes: usize,
    cursor: Option<Cursor>,
    paused: bool,
    out_of_room: bool,
    /// Those in flight, then those staged.
    records: VecDeque<Record>,
    flights: VecDeque<Flight>,
    staged: Vec<u8>,
}

impl Writer {
    /// A writer with no stream yet, whose frames take several records only up to `frame_bytes`.
    pub fn new(context: Rc<Context>, frame_bytes: usize) -> Self {
        Self {
            context,
            frame_bytes,
            cursor: None,
            paused: true,
            out_of_room: false,
            records: VecDeque::new(),
            flights: VecDeque::new(),
            staged: Vec::new(),
        }
    }

    /// Goes on in `stream`, all of whose disks are present. No write may be in flight.
    pub fn start(&mut self, stream: Stream, start: Position) {
        assert!(!self.is_writing(), "an old fragment could land on a new one");
        if !self.flights.is_empty() {
            self.context.mark(Mark::RecordsResent);
        }
        for flight in self.flights.drain(..).rev() {
            self.staged.splice(..0, flight.frame.payload);
        }
        let (released, durable, head) = (start.clone(), start.clone(), start);
        self.cursor = Some(Cursor { stream, released, durable, head, next_ring: 0 });
        self.paused = false;
    }

    /// Starts no more frames in this stream.
    pub fn pause(&mut self) {
        self.paused = true;
    }

    /// Forgets every record that is not durable. No write may be in flight.
    pub fn abandon(&mut self) {
        assert!(!self.is_writing(), "a fragment in flight must be waited for");
        self.flights.clear();
        self.records.clear();
        self.staged.clear();
    }

    /// Adds the record that `encode` appends. It is not empty and fits one ring's span.
    pub fn push(&mut self, user_bytes: usize, encode: impl FnOnce(&mut Vec<u8>)) {
        let before = self.staged.len();
        encode(&mut self.staged);
        self.records.push_back(Record { bytes: self.staged.len() - before, user_bytes });
    }

    /// Whether more records would only wait.
    pub fn is_backed_up(&self) -> bool {
        self.staged.len() >= 2 * self.frame_bytes
    }

    /// Whether any fragment is on its way to a disk.
    pub fn is_writing(&self) -> bool {
        self.flights.iter().any(|flight| matches!(flight.written, MaybeDone::Future(_)))
    }

    /// Whether records wait for [`Writer::release`].
    pub fn is_out_of_room(&self) -> bool {
        self.out_of_room
    }

    /// Whether the owner should checkpoint, so that [`Writer::release`] can make room.
    pub fn is_under_pressure(&self) -> bool {
        self.cursor.as_ref().is_some_and(|cursor| {
            let half_full = |ring| cursor.used_blocks(ring) > cursor.stream.span_blocks / 2;
            cursor.durable.frame > cursor.released.frame
                && (self.out_of_room || (0..cursor.stream.rings.len()).any(half_full))
        })
    }

    /// The stream, and the boundary after the last frame reported durable.
    pub fn durable(&self) -> Option<(&Stream, &Position)> {
        self.cursor.as_ref().map(|cursor| (&cursor.stream, &cursor.durable))
    }

    /// Lets the rings reuse all before `position`, which a durable root no longer needs.
    pub fn release(&mut self, position: Position) {
        if let Some(cursor) = &mut self.cursor {
            cursor.released = position;
        }
    }

    /// Returns the next frame once it and all before it are durable. Until then, starts the frames
    /// that are due.
    pub fn poll_durable(&mut self, cx: &mut task::Context<'_>) -> Poll<Frame> {
        loop {
            for flight in &mut self.flights {
                let _ = flight.written.poll_unpin(cx);
                self.paused |= matches!(flight.written, MaybeDone::Done(false));
            }
            let Some(cursor) = &mut self.cursor else { return Poll::Pending };
            if matches!(self.flights.front(), Some(Flight { written: MaybeDone::Done(true), .. })) {
                let flight = self.flights.pop_front().expect("just seen");
                self.records.drain(..flight.frame.records);
                cursor.durable = flight.end;
                return Poll::Ready(flight.frame);
            }
            if !self.start_frame() {
                return Poll::Pending;
            }
        }
    }

    fn is_frame_due(&self, stream: &Stream) -> bool {
        let plenty = PLENTY_BYTES.min(self.frame_bytes / 4);
        let enough = match self.flights.len() {
            0 => 1,
            // Writers that wait for their answers fall into two groups, which need not take turns.
            1 => plenty.min(stream.code.data() * PAYLOAD_BYTES),
            _ => plenty,
        };
        !self.paused && self.flights.len() < FRAMES_IN_FLIGHT && self.staged.len() >= enough.max(1)
    }

    /// The sum of the staged records that make the next frame, and their number.
    fn cut(&self, stream: &Stream) -> (Record, usize) {
        let row_bytes = stream.code.data() * PAYLOAD_BYTES;
        let ring_share = (stream.span_blocks as usize / FRAMES_IN_FLIGHT).max(1) * row_bytes;
        let mut limit = self.staged.len().min(self.frame_bytes).min(ring_share);
        if limit >= CUT_FROM_ROWS * row_bytes || !self.flights.is_empty() && limit > row_bytes {
            limit -= limit % row_bytes;
        }
        let in_flight = self.flights.iter().map(|flight| flight.frame.records).sum::<usize>();
        let (mut sum, mut count) = (Record { bytes: 0, user_bytes: 0 }, 0);
        for record in self.records.range(in_flight..) {
            // Leaving out a record longer than a row would not end the frame near a row's end.
            let pointless =
                record.bytes > row_bytes && sum.bytes + record.bytes == self.staged.len();
            let fits_ring = sum.bytes + record.bytes <= self.frame_bytes.min(ring_share);
            if count > 0 && sum.bytes + record.bytes > limit && !(pointless && fits_ring) {
                break;
            }
            sum.bytes += record.bytes;
            sum.user_bytes += record.user_bytes;
            count += 1;
        }
        (sum, count)
    }

    fn start_frame(&mut self) -> bool {
        let Some(cursor) = self.cursor.as_ref().filter(|it| self.is_frame_due(&it.stream)) else {
            return false;
        };
        let (sum, records) = self.cut(&cursor.stream);
        let grid = cursor.stream.grid(sum.bytes);
        let was_out_of_room = std::mem::replace(&mut self.out_of_room, !cursor.has_room(grid));
        if self.out_of_room {
            if !was_out_of_room {
                self.context.mark(Mark::RingFull);
            }
            return false;
        }
        let cursor = self.cursor.as_mut().expect("seen above");
        let payload = &self.staged[..sum.bytes];
        let written = write_frame(&self.context, cursor, grid, payload, sum.user_bytes);
        let (payload, memory_bytes) = self.context.pool.copy(payload);
        self.staged.drain(..sum.bytes);
        self.flights.push_back(Flight {
            frame: Frame { payload, records, memory_bytes },
            end: cursor.head.clone(),
            written: maybe_done(written),
        });
        true
    }
}

/// Encodes `payload` at the cursor's head and moves the head past it.
fn write_frame(
    context: &Context,
    cursor: &mut Cursor,
    grid: Grid,
    payload: &[u8],
    user_bytes: usize,
) -> LocalBoxFuture<'static, bool> {
    let mut buffer = context.pool.take(grid.bytes());
    grid.write(&mut buffer, 0, payload);
    grid.pad(&mut buffer, payload.len());
    grid.seal(&mut buffer, 0..grid.rows, |shard, row| {
        let ring = cursor.ring_of(shard);
        let tag = FragmentTag {
            frame: cursor.head.frame as u32,
            payload_bytes: payload.len() as u32,
            row: row as u16,
            shard: shard as u8,
            in_flight: (cursor.head.frame - cursor.durable.frame) as u8,
        };
        (cursor.stream.identity(context, ring, cursor.head.rings[ring] + row as u64), tag.encode())
    });
    let buffer = buffer.freeze();

    let mut writes = Vec::with_capacity(grid.code.shards());
    for shard in 0..grid.code.shards() {
        let index = cursor.ring_of(shard);
        let ring = &cursor.stream.rings[index];
        let member = ring.member.as_ref().expect("a stream is started on present disks");
        if shard == 0 {
            context.count(member.label.tier, Traffic::of_grid(grid, payload.len(), user_bytes));
        }
        let fragment = buffer.slice(grid.shard_range(shard));
        for (block, skipped, length) in ring.pieces(cursor.head.rings[index], grid.rows) {
            if skipped > 0 {
                context.mark(Mark::FragmentWrapped);
            }
            let data = fragment.slice(skipped * BLOCK_BYTES..(skipped + length) * BLOCK_BYTES);
            let member = member.clone();
            writes.push(async move { member.write_durably(block, data).await });
        }
        cursor.head.rings[index] += grid.rows as u64;
    }
    cursor.head.frame += 1;
    cursor.next_ring = cursor.ring_of(grid.code.shards());
    join_all(writes).map(|outcomes| outcomes.iter().all(Result::is_ok)).boxed_local()
}
