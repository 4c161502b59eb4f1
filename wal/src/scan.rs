//! Finds every intact block of a stream. It reads each ring's whole span, so no stretch of damage
//! can hide the frames behind it.

use std::{cell::RefCell, collections::BTreeMap};

use futures_util::future::join_all;
use stripelog_disk::{Context, Member};
use stripelog_ec::{
    Grid,
    block::{self, BLOCK_BYTES},
};

use crate::{Position, Stream, fragment::FragmentTag};

const READ_BLOCKS: u64 = 256;

/// What is left of one frame.
pub(crate) struct Remains {
    pub payload_bytes: usize,
    pub grid: Grid,
    /// For each shard that was seen: its ring, and its first position there.
    pub fragments: Vec<Option<(usize, u64)>>,
    /// For each row, a bit for each intact shard.
    intact: Vec<u32>,
}

impl Remains {
    pub fn is_readable(&self) -> bool {
        self.intact.iter().all(|shards| shards.count_ones() as usize >= self.grid.code.data())
    }
}

#[derive(Default)]
pub(crate) struct Findings {
    pub frames: BTreeMap<u64, Remains>,
    /// Some frame says that all before this one were durable.
    pub durable_before: u64,
    /// Rings that are absent or gave read errors, and so may hold more than was seen.
    pub unsure_rings: usize,
}

struct Scan<'a> {
    context: &'a Context,
    stream: &'a Stream,
    start: &'a Position,
    findings: RefCell<Findings>,
}

pub(crate) async fn scan(context: &Context, stream: &Stream, start: &Position) -> Findings {
    let scan = Scan { context, stream, start, findings: RefCell::default() };
    let sure = join_all((0..stream.rings.len()).map(|ring| scan.ring(ring))).await;
    let unsure_rings = sure.into_iter().filter(|sure| !sure).count();
    Findings { unsure_rings, ..scan.findings.into_inner() }
}

/// Reads blocks of a ring and hands each that could be read to `visit`, with its position. Says
/// whether all could.
pub(crate) async fn read_ring(
    stream: &Stream,
    ring: usize,
    position: u64,
    count: usize,
    mut visit: impl FnMut(u64, &[u8]),
) -> bool {
    let ring = &stream.rings[ring];
    let Some(member) = &ring.member else { return false };
    let mut whole = true;
    for (first, skipped, length) in ring.pieces(position, count) {
        let start = position + skipped as u64;
        whole &=
            read_around_errors(member, first, length, |at, block| visit(start + at, block)).await;
    }
    whole
}

async fn read_around_errors(
    member: &Member,
    first: u64,
    length: usize,
    mut visit: impl FnMut(u64, &[u8]),
) -> bool {
    // A dead disk may take seconds over each error.
    const ERRORS_BEFORE_GIVING_UP: usize = 4;
    if let Ok(buffer) = member.read(first, length).await {
        (0..).zip(buffer.chunks(BLOCK_BYTES)).for_each(|(at, block)| visit(at, block));
        return true;
    }
    let mut errors = 0;
    for at in 0..length as u64 {
        match member.read(first + at, 1).await {
            Ok(block) => visit(at, &block),
            Err(_) if errors == ERRORS_BEFORE_GIVING_UP => break,
            Err(_) => errors += 1,
        }
    }
    errors == 0
}

impl Scan<'_> {
    async fn ring(&self, ring: usize) -> bool {
        if self.stream.rings[ring].member.is_none() {
            return false;
        }
        let start = self.start.rings[ring];
        let mut sure = true;
        for done in (0..self.stream.span_blocks).step_by(READ_BLOCKS as usize) {
            let count = READ_BLOCKS.min(self.stream.span_blocks - done) as usize;
            let visit = |position, block: &[u8]| self.note(ring, position, block);
            sure &= read_ring(self.stream, ring, start + done, count, visit).await;
        }
        sure
    }

    fn note(&self, ring: usize, position: u64, block: &[u8]) {
        let tag = FragmentTag::decode(block::peek_tag(block));
        let frames_ahead = u64::from(tag.frame.wrapping_sub(self.start.frame as u32));
        let payload_bytes = tag.payload_bytes as usize;
        let (shard, row) = (usize::from(tag.shard), usize::from(tag.row));
        let grid = self.stream.grid(payload_bytes);
        let plausible = frames_ahead < self.stream.span_blocks * self.stream.rings.len() as u64
            && payload_bytes > 0
            && grid.rows as u64 <= self.stream.span_blocks
            && shard < grid.code.shards()
            && row < grid.rows
            && row as u64 <= position;
        if !plausible
            || block::verify(block, &self.stream.identity(self.context, ring, position)).is_none()
        {
            return;
        }
        let number = self.start.frame + frames_ahead;
        let mut findings = self.findings.borrow_mut();
        let durable_before = number.saturating_sub(tag.in_flight.into());
        findings.durable_before = findings.durable_before.max(durable_before);
        let remains = findings.frames.entry(number).or_insert_with(|| Remains {
            payload_bytes,
            grid,
            fragments: vec![None; grid.code.shards()],
            intact: vec![0; grid.rows],
        });
        if remains.payload_bytes == payload_bytes {
            remains.fragments[shard] = Some((ring, position - row as u64));
            remains.intact[row] |= 1 << shard;
        }
    }
}
