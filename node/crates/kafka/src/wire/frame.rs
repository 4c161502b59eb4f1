//! Reads one request's bytes, within the memory budget.

use std::io;

use bytes::{BufMut, Bytes};
use stripelog_access::{Gate, Pace, Permit};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::refusal::Fault;

/// Memory is lent for this much on the strength of a claim, and then for four times what arrived.
const FIRST_BYTES: usize = 16 << 10;
/// But a usual request gets all at once: many that each held a part would have to finish one by one.
const MIN_STEP_BYTES: usize = 2 << 20;

pub(crate) struct Frame {
    pub bytes: Bytes,
    pub memory: Permit,
}

impl Frame {
    pub async fn read(
        stream: &mut (impl AsyncRead + Unpin),
        gate: &Gate,
        max_bytes: usize,
    ) -> Result<Self, Fault> {
        let mut pace = gate.pace();
        let claimed = pace.wait(stream.read_i32()).await??;
        pace.moved(size_of::<i32>());
        let len = usize::try_from(claimed).ok().filter(|&len| len <= max_bytes);
        let len = len.ok_or(Fault::FrameLength(claimed, max_bytes))?;
        let mut memory = gate.expect(len);
        memory.grow(len.min(FIRST_BYTES)).await;
        // Pages that are never written take no memory.
        let mut bytes = Vec::with_capacity(len);
        loop {
            fill(stream, &mut bytes, memory.bytes(), &mut pace).await?;
            if bytes.len() == len {
                return Ok(Self { bytes: bytes.into(), memory });
            }
            memory.grow((len - bytes.len()).min(MIN_STEP_BYTES.max(3 * bytes.len()))).await;
        }
    }
}

async fn fill(
    stream: &mut (impl AsyncRead + Unpin),
    bytes: &mut Vec<u8>,
    len: usize,
    pace: &mut Pace,
) -> Result<(), Fault> {
    while let lacking @ 1.. = len - bytes.len() {
        match pace.wait(stream.read_buf(&mut (&mut *bytes).limit(lacking))).await?? {
            0 => return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
            read => pace.moved(read),
        }
    }
    Ok(())
}
