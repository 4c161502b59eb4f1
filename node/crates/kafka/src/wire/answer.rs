//! An answer's bytes, of which long runs are shared instead of copied.

use std::{collections::VecDeque, io::IoSlice, sync::Arc};

use bytes::{Buf, Bytes, BytesMut};
use kafka_protocol::protocol::Encodable;
use stripelog_access::Permit;

use crate::refusal::Fault;

/// A shorter run is cheaper to copy than to hand to the kernel on its own.
const SHARE_FROM_BYTES: usize = 8 << 10;

#[derive(Default)]
pub(crate) struct Answer {
    runs: VecDeque<Bytes>,
    runs_bytes: usize,
    /// What follows the runs.
    pub tail: BytesMut,
    /// Given back once the answer is sent.
    pub memory: Vec<Arc<Permit>>,
}

impl Answer {
    pub fn encode(&mut self, message: &impl Encodable, version: i16) -> Result<(), Fault> {
        message.encode(&mut self.tail, version).map_err(|error| Fault::Internal(error.to_string()))
    }

    pub fn append(&mut self, bytes: Bytes) {
        if bytes.len() < SHARE_FROM_BYTES {
            return self.tail.extend_from_slice(&bytes);
        }
        for run in [self.tail.split().freeze(), bytes].into_iter().filter(|run| !run.is_empty()) {
            self.runs_bytes += run.len();
            self.runs.push_back(run);
        }
    }
}

impl Buf for Answer {
    fn remaining(&self) -> usize {
        self.runs_bytes + self.tail.len()
    }

    fn chunk(&self) -> &[u8] {
        self.runs.front().map_or(&self.tail, |run| run)
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        let runs = self.runs.iter().map(|run| &run[..]).chain([&self.tail[..]]);
        let pairs = slices.iter_mut().zip(runs.filter(|run| !run.is_empty()));
        pairs.fold(0, |count, (slice, run)| {
            *slice = IoSlice::new(run);
            count + 1
        })
    }

    fn advance(&mut self, mut count: usize) {
        while let Some(run) = self.runs.front_mut() {
            let step = count.min(run.len());
            run.advance(step);
            (count, self.runs_bytes) = (count - step, self.runs_bytes - step);
            if !run.is_empty() {
                return;
            }
            self.runs.pop_front();
        }
        self.tail.advance(count);
    }
}
