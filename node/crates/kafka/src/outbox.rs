//! Sends a connection's answers in the order of its requests.

use std::sync::Arc;

use bytes::Buf;
use futures_util::FutureExt;
use stripelog_access::Pace;
use tokio::{
    io::{AsyncWrite, AsyncWriteExt, BufWriter},
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
};

use crate::{produce::Producing, refusal::Fault, wire::Answer};

/// How much of one connection's produce requests may be without an answer. More would only queue.
const WINDOW_BYTES: usize = 64 << 20;
/// What a request counts as at least, which bounds how many are in flight.
const MIN_REQUEST_BYTES: usize = 16 << 10;

pub(crate) enum Reply {
    Ready(Answer),
    Producing(Producing),
}

/// Room in the window, until a reply has been sent.
pub(crate) struct Place(OwnedSemaphorePermit);

/// The end that replies go in at.
pub(crate) struct Outbox {
    window: Arc<Semaphore>,
    replies: mpsc::UnboundedSender<(Reply, Place)>,
}

impl Outbox {
    /// Also gives the future that writes, which ends once the outbox is dropped and empty.
    pub fn new(
        stream: impl AsyncWrite + Unpin,
        pace: Pace,
    ) -> (Self, impl Future<Output = Result<(), Fault>>) {
        let (replies, queue) = mpsc::unbounded_channel();
        let window = Arc::new(Semaphore::new(WINDOW_BYTES));
        (Self { window, replies }, write_all(BufWriter::new(stream), queue, pace))
    }

    /// Waits for room beside the requests in flight.
    pub async fn place_for(&self, request_bytes: usize) -> Place {
        let bytes = request_bytes.clamp(MIN_REQUEST_BYTES, WINDOW_BYTES) as u32;
        Place(self.window.clone().acquire_many_owned(bytes).await.expect("it is never closed"))
    }

    /// Waits until every earlier request has been answered.
    pub async fn place_alone(&self) -> Place {
        self.place_for(WINDOW_BYTES).await
    }

    pub fn send(&self, reply: Reply, place: Place) {
        // If the writer has failed, the connection is about to end.
        let _ = self.replies.send((reply, place));
    }
}

async fn write_all(
    mut stream: impl AsyncWrite + Unpin,
    mut queue: mpsc::UnboundedReceiver<(Reply, Place)>,
    mut pace: Pace,
) -> Result<(), Fault> {
    while let Some((reply, Place(_room))) = flushing(&mut stream, &mut pace, queue.recv()).await? {
        let answer = match reply {
            Reply::Ready(answer) => Some(answer),
            Reply::Producing(producing) => flushing(&mut stream, &mut pace, producing).await???,
        };
        let Some(answer) = answer else { continue };
        let len = (answer.remaining() as u32).to_be_bytes();
        let mut frame = Buf::chain(&len[..], answer);
        while frame.has_remaining() {
            match pace.wait(stream.write_buf(&mut frame)).await?? {
                0 => return Err(std::io::Error::from(std::io::ErrorKind::WriteZero).into()),
                written => pace.moved(written),
            }
        }
    }
    Ok(pace.wait(stream.shutdown()).await??)
}

/// Flushes before it waits for `next`, so that answers which are ready together are sent together.
async fn flushing<T>(
    stream: &mut (impl AsyncWrite + Unpin),
    pace: &mut Pace,
    next: impl Future<Output = T>,
) -> Result<T, Fault> {
    let mut next = std::pin::pin!(next);
    if let Some(ready) = next.as_mut().now_or_never() {
        return Ok(ready);
    }
    pace.wait(stream.flush()).await??;
    pace.moved(0);
    Ok(next.await)
}
