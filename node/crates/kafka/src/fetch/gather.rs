//! Fills one answer from many partitions, those first that have waited longest for a turn.

use std::time::Duration;

use futures_util::{StreamExt, stream::FuturesUnordered};
use stripelog_access::Gate;
use stripelog_engine::Offset;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::cursor::{Cursor, Piece};
use crate::refusal::Refusal;

/// The longest answer, but for its first batch. Clients allow far more, which would only tie up
/// memory and keep them from working on one answer while the next is sent.
const ANSWER_BYTES: usize = 8 << 20;
/// No read begins while the cursors of a fetch hold this much.
const AHEAD_BYTES: usize = 2 * ANSWER_BYTES;
const MIN_READ_BYTES: usize = 64 << 10;
const MAX_READ_BYTES: usize = 4 << 20;
const READS_AT_ONCE: usize = 64;
/// How long a fetch waits for the disks or for memory, even if it does not wait for new records. What
/// takes longer is there for the next fetch.
const PATIENCE: Duration = Duration::from_secs(2);

/// A fetch that waits with batches in hand gives up once others need the memory.
const LOOK_AT_MEMORY_EVERY: Duration = Duration::from_millis(100);

/// One partition's part in a fetch.
pub(super) struct Share {
    /// Its place in the request.
    pub place: usize,
    pub cursor: Box<Cursor>,
    pub pieces: Vec<Piece>,
    pub bytes: usize,
    pub refusal: Option<Refusal>,
    max_bytes: usize,
    /// The log's end when it was last looked at.
    end: u64,
    is_closed: bool,
}

impl Share {
    pub fn new(place: usize, cursor: Box<Cursor>, max_bytes: usize) -> Self {
        let pieces = Vec::new();
        Self { place, cursor, pieces, bytes: 0, refusal: None, max_bytes, end: 0, is_closed: false }
    }

    fn has_unread(&self) -> bool {
        self.refusal.is_none() && self.cursor.read_to() < self.end
    }

    /// If it has batches, the error comes with the next fetch.
    fn fail(&mut self, refusal: Refusal) {
        (self.is_closed, self.end) = (true, 0);
        self.refusal = self.pieces.is_empty().then_some(refusal);
    }
}

pub(super) struct Gathering<'a> {
    pub gate: &'a Gate,
    pub shares: Vec<Share>,
    pub turn: u64,
    pub min_bytes: usize,
    pub max_bytes: usize,
}

impl Gathering<'_> {
    /// Takes what there is, and waits until `deadline` while that is too little.
    pub async fn run(mut self, deadline: Instant, gone: impl Future<Output = ()>) -> Vec<Share> {
        self.max_bytes = self.max_bytes.min(ANSWER_BYTES);
        self.shares.sort_by_key(|share| share.cursor.turn);
        let (mut bytes, mut gone) = (0, std::pin::pin!(gone));
        loop {
            self.look_at_ends();
            let patience = Instant::now() + PATIENCE;
            while self.start_reads(false) | self.take(&mut bytes, patience).await {}
            let is_enough = bytes >= self.min_bytes.min(self.max_bytes)
                || self.shares.iter().any(|share| share.is_closed);
            if is_enough || Instant::now() >= deadline {
                break;
            }
            tokio::select! {
                           () = self.more() => {}
                           () = sleep_until(deadline) => break,
                           () = &mut gone => break,
            () = self.memory_is_short(), if bytes > 0 => break,
                       }
        }
        if self.gate.has_memory_to_spare() {
            self.shares.sort_by_key(|share| share.cursor.turn);
            self.start_reads(true);
        }
        self.shares
    }

    async fn memory_is_short(&self) {
        while self.gate.has_memory_to_spare() {
            sleep(LOOK_AT_MEMORY_EVERY).await;
        }
    }

    fn look_at_ends(&mut self) {
        for share in &mut self.shares {
            match share.cursor.partition.watch.offsets() {
                Ok(offsets) => share.end = offsets.end.0,
                Err(error) => share.fail(error.into()),
            }
        }
    }

    /// For this answer, or `is_ahead` for the next. Says whether any began.
    fn start_reads(&mut self, is_ahead: bool) -> bool {
        let cursors = || self.shares.iter().map(|share| &share.cursor);
        let mut held_bytes: usize = cursors().map(|it| it.held_bytes()).sum();
        let before = cursors().filter(|it| it.is_reading()).count();
        let mut reads = before;
        // Few partitions get long reads, which spare an HDD its seeks.
        let may_read_long = self.gate.has_memory_to_spare();
        let fair_bytes =
            ANSWER_BYTES / self.shares.iter().filter(|it| it.has_unread()).count().max(1);
        for share in self.shares.iter_mut().filter(|it| it.has_unread() && !it.cursor.is_reading())
        {
            if held_bytes >= AHEAD_BYTES || reads >= READS_AT_ONCE {
                break;
            }
            let cursor = &mut share.cursor;
            let bytes = if cursor.is_sequential() && may_read_long { fair_bytes } else { 0 };
            let bytes = bytes.max(share.max_bytes).clamp(MIN_READ_BYTES, MAX_READ_BYTES);
            let is_wanted = match is_ahead {
                true => cursor.held_bytes() < bytes && (cursor.is_sequential() || share.bytes == 0),
                false => cursor.held_bytes() == 0 && !share.is_closed,
            };
            if is_wanted {
                held_bytes -= cursor.held_bytes();
                cursor.start_read(self.gate, share.end, bytes);
                (held_bytes, reads) = (held_bytes + cursor.held_bytes(), reads + 1);
            }
        }
        reads > before
    }

    /// Takes batches as far as the limits allow. Says whether another round may bring more.
    async fn take(&mut self, total: &mut usize, patience: Instant) -> bool {
        let (mut has_moved, mut is_full) = (false, false);
        for share in self.shares.iter_mut().filter(|share| !share.is_closed) {
            if !is_full && share.cursor.next_bytes().is_none() && share.cursor.is_reading() {
                match timeout_at(patience, share.cursor.finish_read()).await {
                    Ok(Ok(())) => has_moved = true,
                    Ok(Err(refusal)) => share.fail(refusal),
                    Err(_late) => {}
                }
            }
            while let Some(bytes) = share.cursor.next_bytes().filter(|_| !is_full) {
                // The first batch goes whatever its length, so that no consumer gets stuck.
                is_full = *total > 0 && *total + bytes > self.max_bytes;
                if is_full || (*total > 0 && share.bytes + bytes > share.max_bytes) {
                    share.is_closed = true;
                    break;
                }
                share.pieces.extend(share.cursor.take());
                (share.bytes, share.cursor.turn) = (share.bytes + bytes, self.turn);
                (*total, has_moved) = (*total + bytes, true);
            }
            // The little room that is left is not worth waiting for another read.
            share.is_closed |= share.bytes > share.max_bytes / 2 && *total >= self.min_bytes;
        }
        if is_full {
            self.shares.iter_mut().for_each(|share| share.is_closed = true);
        }
        has_moved && !is_full
    }

    /// Resolves once a log has grown past what was read, or is gone.
    async fn more(&self) {
        let cursors = self.shares.iter().map(|share| &share.cursor);
        let mut changes: FuturesUnordered<_> =
            cursors.map(|it| it.partition.watch.past(Offset(it.read_to()))).collect();
        if changes.next().await.is_none() {
            std::future::pending::<()>().await;
        }
    }
}
