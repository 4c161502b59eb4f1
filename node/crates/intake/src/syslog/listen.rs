//! Reads messages from the sockets.

use std::{io, net::SocketAddr, time::Duration};

use bytes::BytesMut;
use stripelog_access::{AccessError, Connection, Gate, Listener};
use stripelog_topics::check_topic;
use tokio::{io::AsyncReadExt, net::UdpSocket, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{
    framing::Framing,
    queue::{self, Queue},
};
use crate::Intake;

/// A connection that holds more than this of an unfinished message owes the gate for it.
const READ_BYTES: usize = 8 << 10;
const MAX_DATAGRAM_BYTES: usize = 64 << 10;
/// For bursts of datagrams. The system may grant less.
const UDP_BUFFER_BYTES: usize = 8 << 20;
/// How long to go on reading after the signal to stop, for what was sent before it.
const LAST_READS: Duration = Duration::from_millis(200);
/// How a browser starts, which any web page can point at a loopback port. The last is TLS.
const NOT_SYSLOG: [&[u8]; 5] = [b"GET /", b"POST /", b"HEAD /", b"OPTIONS /", b"\x16\x03"];

/// A TCP and a UDP socket on one address.
pub struct Syslog {
    tcp: Listener,
    udp: UdpSocket,
}

impl Syslog {
    /// The address of both.
    pub fn local_addr(&self) -> SocketAddr {
        self.tcp.local_addr()
    }
}

impl Intake {
    /// Listens for syslog, if the gate lets senders without a login reach `address`.
    pub async fn bind_syslog(&self, address: SocketAddr) -> Result<Syslog, AccessError> {
        let failed = |cause| AccessError::Listen(address, cause);
        check_topic(&self.options().syslog_topic).map_err(|cause| {
            failed(io::Error::other(format!("syslog's topic is wrong: {cause}")))
        })?;
        // A port that the system chose for TCP may be taken for UDP.
        let mut tries_left = if address.port() == 0 { 10 } else { 0 };
        loop {
            let tcp = self.gate().listen_without_logins(address)?;
            match UdpSocket::bind(tcp.local_addr()).await {
                Ok(udp) => {
                    let socket = socket2::SockRef::from(&udp);
                    socket.set_recv_buffer_size(UDP_BUFFER_BYTES).map_err(failed)?;
                    return Ok(Syslog { tcp, udp });
                }
                Err(_) if tries_left > 0 => tries_left -= 1,
                Err(cause) => return Err(failed(cause)),
            }
        }
    }

    /// Stores what comes until `stop`, and returns once all that it has read is durable.
    pub async fn serve_syslog(&self, Syslog { mut tcp, udp }: Syslog, stop: CancellationToken) {
        let ((queue, drain), closing) = (queue::new(), CancellationToken::new());
        let datagrams = read_datagrams(udp, queue.clone(), self.clone());
        tokio::spawn(closing.clone().run_until_cancelled_owned(datagrams));
        let accepting = async {
            let queue = queue;
            while let Some(connection) = closing.run_until_cancelled(tcp.accept()).await {
                let gate = self.gate().clone();
                tokio::spawn(read_stream(connection, queue.clone(), gate, closing.clone()));
            }
        };
        let closing_later = async {
            let _closes = closing.drop_guard_ref();
            stop.cancelled().await;
            sleep(LAST_READS).await;
        };
        tokio::join!(accepting, closing_later, drain.run(self, &stop));
    }
}

async fn read_datagrams(socket: UdpSocket, queue: Queue, intake: Intake) {
    let mut buffer = vec![0; MAX_DATAGRAM_BYTES];
    loop {
        match socket.recv_from(&mut buffer).await {
            Ok((len, sender)) if queue.offer(&buffer[..len], sender.ip()) => {}
            Ok(_) => _ = intake.metrics().syslog_dropped.inc(),
            Err(error) => {
                tracing::warn!(%error, "cannot read syslog's UDP socket");
                sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

async fn read_stream(mut stream: Connection, queue: Queue, gate: Gate, closing: CancellationToken) {
    let sender = stream.peer().address.ip();
    let (mut framing, mut buffer, mut is_first) = (Framing::default(), BytesMut::new(), true);
    let mut long_message = None;
    loop {
        let reading = async {
            buffer.reserve(READ_BYTES);
            if buffer.len() <= READ_BYTES {
                return stream.read_buf(&mut buffer).await.ok();
            }
            let (permit, pace) = match &mut long_message {
                Some(held) => held,
                none => none.insert((gate.reserve(0).await, gate.pace())),
            };
            permit.grow(buffer.capacity().saturating_sub(permit.bytes())).await;
            pace.wait(stream.read_buf(&mut buffer)).await.ok()?.ok().inspect(|len| pace.moved(*len))
        };
        let is_open = matches!(closing.run_until_cancelled(reading).await, Some(Some(1..)));
        if is_first && NOT_SYSLOG.iter().any(|start| buffer.starts_with(start)) {
            return tracing::warn!(%sender, "closed a connection that speaks HTTP or TLS to syslog's port");
        }
        while let Some(message) = framing.next(&mut buffer) {
            is_first = false;
            queue.push(&message, sender).await;
        }
        if !is_open {
            return queue.push(&buffer, sender).await;
        }
        if buffer.len() <= READ_BYTES && long_message.take().is_some() {
            buffer = BytesMut::from(&buffer[..]);
        }
    }
}
