//! Reads one client's requests.
//!
//! Produce requests take their place in the logs as they are read, and are in flight together. Any
//! other request waits until those before it are answered, and is carried out alone.

use std::{pin::pin, time::Duration};

use kafka_protocol::messages::ApiKey;
use stripelog_access::{Connection, Peer};
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, BufReader},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    dispatch::Parts,
    fetch::Shelf,
    login::Login,
    outbox::{Outbox, Reply},
    refusal::Fault,
    wire::{Call, Frame},
};

/// As in Kafka. Clients connect again when they next need to.
const IDLE_TIME: Duration = Duration::from_secs(600);
const LOGIN_TIME: Duration = Duration::from_secs(30);
const LOGIN_FRAME_BYTES: usize = 16 << 10;

struct Session<'a> {
    parts: &'a Parts,
    peer: Peer,
    login: Login,
    login_deadline: Instant,
    outbox: Outbox,
    shelf: Shelf,
}

/// Serves `connection` until it ends. After `stop`, it only finishes the requests that it has read.
pub(crate) async fn serve(parts: &Parts, connection: Connection, stop: CancellationToken) {
    let peer = connection.peer();
    let (reader, writer) = tokio::io::split(connection);
    let (outbox, writing) = Outbox::new(writer, parts.gate.pace().of_answers());
    let (login, login_deadline) =
        (Login::new(parts.gate.clone(), peer), Instant::now() + LOGIN_TIME);
    let session = Session { parts, peer, login, login_deadline, outbox, shelf: Shelf::default() };
    let mut writing = pin!(writing);
    let ended = tokio::select! {
        biased;
        // The requests before a bad one are still answered.
        read = session.read_all(BufReader::new(reader), stop) => read.and(writing.await),
        written = &mut writing => written,
    };
    match ended {
        Ok(()) => {}
        Err(Fault::Io(error)) => {
            tracing::debug!(client = %peer.address, %error, "lost a Kafka client")
        }
        // Ever more rarely, so that a flood of connections is not a flood of lines.
        Err(fault) => {
            let count = parts.metrics.faults.inc() + 1;
            if count <= 100 || count.is_power_of_two() {
                tracing::info!(client = %peer.address, cause = %fault, "ended a Kafka connection");
            }
        }
    }
}

impl Session<'_> {
    async fn read_all(
        mut self,
        mut stream: impl AsyncBufRead + Unpin,
        stop: CancellationToken,
    ) -> Result<(), Fault> {
        let mut pause = Duration::ZERO;
        while !self.login.has_failed() {
            let frame = tokio::select! {
                biased;
                () = stop.cancelled() => None,
                frame = self.next_frame(&mut stream, pause) => frame?,
            };
            let Some(frame) = frame else { return Ok(()) };
            let gone = async {
                tokio::select! {
                    () = stop.cancelled() => {}
                    () = hung_up(&mut stream) => {}
                }
            };
            let Some(asked) = self.carry_out(frame, gone).await? else { return Ok(()) };
            pause = asked;
        }
        Err(Fault::LoginFailed)
    }

    /// `None` if the client has left or is idle.
    async fn next_frame(
        &self,
        stream: &mut (impl AsyncBufRead + Unpin),
        pause: Duration,
    ) -> Result<Option<Frame>, Fault> {
        // Not every client heeds the throttle time in its answer.
        if !pause.is_zero() {
            sleep(pause).await;
        }
        let (patience, max_bytes) = match self.login.principal() {
            Some(_) => (IDLE_TIME, self.parts.max_frame_bytes),
            None => (self.login_deadline - Instant::now(), LOGIN_FRAME_BYTES),
        };
        if patience.is_zero() {
            return Err(Fault::NotLoggedIn);
        }
        match timeout(patience, stream.fill_buf()).await {
            Err(_) | Ok(Ok([])) => return Ok(None),
            Ok(filled) => filled?,
        };
        Frame::read(stream, &self.parts.gate, max_bytes).await.map(Some)
    }

    /// Gives how long the client must pause. A request that waits for others gives `None` once its
    /// client, or the broker, is `gone`.
    async fn carry_out(
        &mut self,
        frame: Frame,
        gone: impl Future<Output = ()>,
    ) -> Result<Option<Duration>, Fault> {
        if self.login.expects_bare_message() {
            let place = self.outbox.place_alone().await;
            self.outbox.send(Reply::Ready(self.login.answer_bare(frame).await?), place);
            return Ok(Some(Duration::ZERO));
        }
        let call = Call::of(frame)?;
        self.parts.metrics.requested(call.key);
        let place = match call.key {
            ApiKey::Produce => self.outbox.place_for(call.body.len()).await,
            _ => self.outbox.place_alone().await,
        };
        let at_once = |answer| (Reply::Ready(answer), Duration::ZERO);
        let (reply, pause) = match (call.key, self.login.principal().filter(|it| it.is_current())) {
            (ApiKey::ApiVersions, _) => at_once(call.list_versions()?),
            (ApiKey::SaslHandshake | ApiKey::SaslAuthenticate, _) => {
                at_once(self.login.answer(call).await?)
            }
            (_, None) => return Err(Fault::NotLoggedIn),
            (ApiKey::Produce, Some(principal)) => {
                let (producing, pause) = self.parts.produce.start(call, principal).await?;
                (Reply::Producing(producing), pause)
            }
            (ApiKey::Fetch, Some(principal)) => {
                let fetching = self.parts.fetch.answer(call, principal, &mut self.shelf, gone);
                let (answer, pause) = fetching.await?;
                (Reply::Ready(answer), pause)
            }
            (key, Some(principal)) => tokio::select! {
                biased;
                answer = Box::pin(self.parts.answer(call, principal, &self.peer)) => at_once(answer?),
                () = gone, if matches!(key, ApiKey::JoinGroup | ApiKey::SyncGroup) => return Ok(None),
            },
        };
        self.outbox.send(reply, place);
        Ok(Some(pause))
    }
}

/// Cannot tell once the client has sent another request.
async fn hung_up(stream: &mut (impl AsyncBufRead + Unpin)) {
    if matches!(stream.fill_buf().await, Ok([_, ..])) {
        std::future::pending().await
    }
}
