//! Writes records into an answer that is sent while it is made.

use std::{
    io::{self, Write},
    mem,
    ops::Range,
};

use axum::{body::Body, http::StatusCode};
use bytes::Bytes;
use futures_util::stream;
use serde::Deserialize;
use stripelog_engine::{Entry, TimeRange};
use stripelog_records::{Record, for_each};
use tokio::{sync::mpsc, task::yield_now};

use crate::{body::json_line, refusal::Refusal, shown::Shown};

const CHUNK_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Format {
    #[default]
    Json,
    Text,
}

impl Format {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Json => "application/x-ndjson",
            Self::Text => "text/plain; charset=utf-8",
        }
    }
}

type Sender = mpsc::Sender<Result<Bytes, Refusal>>;

#[derive(Clone)]
pub(super) struct Outlet {
    sender: Sender,
    format: Format,
}

pub(super) fn open(format: Format) -> (Outlet, Body) {
    let (sender, receiver) = mpsc::channel::<Result<Bytes, Refusal>>(1);
    let chunks = stream::unfold(receiver, async |mut receiver| {
        let chunk = receiver.recv().await?;
        if chunk.is_err() {
            // An error ends the connection, and what came before is sent only during a wait.
            yield_now().await;
        }
        Some((chunk, receiver))
    });
    (Outlet { sender, format }, Body::from_stream(chunks))
}

impl Outlet {
    /// Resolves once the client has gone.
    pub async fn abandoned(&self) {
        self.sender.closed().await;
    }

    /// The status has been sent. So the answer ends without its last chunk, which every client notices.
    pub async fn fail(&self, refusal: Refusal) {
        if matches!(self.format, Format::Json) {
            let _ = self.sender.send(Ok(json_line(&refusal).into())).await;
        }
        let _ = self.sender.send(Err(refusal)).await;
    }

    /// For use on a blocking thread.
    pub fn writer(self) -> Writer {
        Writer { outlet: self, chunk: Vec::new(), sent_bytes: 0 }
    }
}

/// Blocks while the client is behind, so an entry of any length takes only a few chunks.
pub(super) struct Writer {
    outlet: Outlet,
    chunk: Vec<u8>,
    sent_bytes: usize,
}

impl Writer {
    pub fn written_bytes(&self) -> usize {
        self.sent_bytes + self.chunk.len()
    }

    /// Writes the records at `offsets` that lie in `times`, and counts them off `wanted`.
    pub fn write_entry(
        &mut self,
        partition: u32,
        entry: &Entry,
        offsets: Range<u64>,
        times: TimeRange,
        wanted: &mut u64,
    ) -> Result<(), Refusal> {
        let mut written = Ok(());
        let visited = for_each(entry, offsets, |record| {
            if *wanted > 0 && written.is_ok() && times.overlaps(TimeRange::at(record.time)) {
                *wanted -= 1;
                written = self.write_record(partition, record);
            }
        });
        written.map_err(Refusal::unavailable)?;
        visited.map_err(|cause| {
            let cause =
                format!("{cause}, or go on with partition={partition}&from={}", entry.end());
            Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, cause)
        })
    }

    fn write_record(&mut self, partition: u32, record: Record<'_>) -> io::Result<()> {
        match self.outlet.format {
            Format::Json => serde_json::to_writer(&mut *self, &Shown { partition, record })?,
            Format::Text => self.write_all(record.value.unwrap_or_default())?,
        }
        self.write_all(b"\n")
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.chunk.len() == CHUNK_BYTES {
            self.flush()?;
            self.chunk.reserve_exact(CHUNK_BYTES);
        }
        let taken = bytes.len().min(CHUNK_BYTES - self.chunk.len());
        self.chunk.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.chunk.is_empty() {
            return Ok(());
        }
        self.sent_bytes += self.chunk.len();
        let sent = self.outlet.sender.blocking_send(Ok(mem::take(&mut self.chunk).into()));
        sent.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}
