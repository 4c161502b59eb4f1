//! A connection that gives up on a client that does not read its answer.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use stripelog_access::{Connection, Pace};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf},
    time::timeout,
};

const LINGER: Duration = Duration::from_secs(5);

pub(crate) struct Socket {
    pub connection: Connection,
    pub pace: Pace,
}

impl Socket {
    /// Closing with bytes unread resets the connection, and a client that is still sending a body
    /// would never see why it was refused.
    pub async fn close(mut self) {
        let drain = async {
            self.connection.shutdown().await?;
            tokio::io::copy(&mut self.connection, &mut tokio::io::sink()).await
        };
        let _ = timeout(LINGER, drain).await;
    }

    fn paced(
        &mut self,
        cx: &mut Context<'_>,
        poll: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        match poll {
            Poll::Ready(written) => Poll::Ready(written.inspect(|bytes| self.pace.moved(*bytes))),
            Poll::Pending => self.pace.poll_stalled(cx).map(|slow| Err(io::Error::other(slow))),
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.connection).poll_read(cx, buf)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.connection).poll_write_vectored(cx, bufs);
        self.paced(cx, poll)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.connection).poll_flush(cx).map_ok(|()| 0);
        self.paced(cx, poll).map_ok(drop)
    }

    /// [`Socket::close`] does it, within its time.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
