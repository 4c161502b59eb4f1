//! Recovery: decides where a stream ends, and reads its frames. It never writes.
//!
//! The stream ends before its first unreadable frame. What that means:
//!
//! | rings unsure | a later frame says it was durable | ending |
//! |---|---|---|
//! | at most m | no | [`Ending::Whole`]: it was never acknowledged, or never written |
//! | at most m | yes | [`Ending::Damaged`]: acknowledged data is gone |
//! | more than m | either | [`Ending::RingsMissing`]: whole frames may be out of sight |

use std::{cell::RefCell, rc::Rc};

use bytes::Bytes;
use futures_util::{Stream as AsyncStream, StreamExt, future::join_all, stream};
use stripelog_disk::Context;
use stripelog_ec::block;

use crate::{
    Mark, Position, Stream,
    scan::{Remains, read_ring, scan},
};

/// Bounds on the frames that are read at once.
const BATCH_FRAMES: usize = 64;
const BATCH_BYTES: usize = 2 << 20;

/// Why a stream ends where it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Everything that was acknowledged is there.
    Whole,
    /// An acknowledged frame cannot be read.
    Damaged,
    /// More rings are absent or unreadable than the code has parity.
    RingsMissing,
}

/// A frame that the survey saw whole could not be read again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the WAL's disks failed while it was being read; try again")]
pub struct Unreadable;

/// The frames of a stream that survive.
pub struct Survey {
    context: Rc<Context>,
    stream: Stream,
    frames: Vec<Remains>,
    /// The number of the first frame that does not survive.
    pub end_frame: u64,
    /// Why it does not.
    pub ending: Ending,
}

impl Survey {
    /// Scans `stream` from `start`. If an earlier recovery ended it before frame `sealed_at`, later
    /// frames stay dropped.
    pub async fn take(
        context: Rc<Context>,
        stream: Stream,
        start: &Position,
        sealed_at: Option<u64>,
    ) -> Self {
        let mut findings = scan(&context, &stream, start).await;
        let mut frames = Vec::new();
        let mut end_frame = start.frame;
        while let Some(remains) = findings.frames.remove(&end_frame) {
            if sealed_at == Some(end_frame) {
                context.mark(Mark::EndedAtSeal);
                break;
            }
            if !remains.is_readable() {
                context.mark(Mark::TornTail);
                break;
            }
            frames.push(remains);
            end_frame += 1;
        }
        let ending = if sealed_at == Some(end_frame) {
            Ending::Whole
        } else if findings.unsure_rings > stream.code.parity() {
            context.mark(Mark::RingsLost);
            Ending::RingsMissing
        } else if findings.durable_before > end_frame {
            context.mark(Mark::FrameLost);
            Ending::Damaged
        } else {
            if findings.frames.values().any(Remains::is_readable) {
                context.mark(Mark::WholeFrameAfterTear);
            }
            Ending::Whole
        };
        Self { context, stream, frames, end_frame, ending }
    }

    /// Reads the payloads of the surviving frames, in order, each with the memory that it takes.
    pub fn frames(&self) -> impl AsyncStream<Item = Result<(Bytes, usize), Unreadable>> + '_ {
        let (mut frames, mut bytes) = (0, 0);
        let batches = self.frames.chunk_by(move |previous, next| {
            (frames, bytes) = (frames + 1, bytes + previous.payload_bytes);
            let fits = frames < BATCH_FRAMES && bytes + next.payload_bytes <= BATCH_BYTES;
            if !fits {
                (frames, bytes) = (0, 0);
            }
            fits
        });
        stream::iter(batches)
            .then(|batch| join_all(batch.iter().map(|remains| self.read(remains))))
            .flat_map(stream::iter)
    }

    async fn read(&self, remains: &Remains) -> Result<(Bytes, usize), Unreadable> {
        let grid = remains.grid;
        let gathered = RefCell::new((self.context.pool.take(grid.bytes()), vec![0; grid.rows]));
        let seen = remains.fragments.iter().enumerate();
        join_all(seen.filter_map(|(shard, place)| Some((shard, (*place)?))).map(
            |(shard, (ring, first))| {
                let gathered = &gathered;
                read_ring(&self.stream, ring, first, grid.rows, move |position, block| {
                    let identity = self.stream.identity(&self.context, ring, position);
                    if block::verify(block, &identity).is_some() {
                        let (buffer, intact) = &mut *gathered.borrow_mut();
                        let row = (position - first) as usize;
                        buffer[grid.block_range(shard, row)].copy_from_slice(block);
                        intact[row] |= 1 << shard;
                    }
                })
            },
        ))
        .await;

        let (mut buffer, intact) = gathered.into_inner();
        let data_shards = (1 << grid.code.data()) - 1;
        if intact.iter().any(|shards| shards & data_shards != data_shards) {
            self.context.mark(Mark::FrameRebuilt);
            grid.repair(&mut buffer, &intact, data_shards).map_err(|_| Unreadable)?;
        }
        let mut payload = vec![0; remains.payload_bytes];
        grid.read(&buffer, 0, &mut payload);
        Ok(self.context.pool.copy(&payload))
    }
}
