//! Accepts connections, up to a limit, and shakes hands with each on the side.

use std::{
    collections::HashMap,
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use prometheus_client::metrics::{counter::Counter, gauge::Gauge};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::{
    connection::{Connection, Peer, is_loopback},
    tls::Tls,
};

const BACKLOG: u32 = 4096;
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// Out of file descriptors, accepting fails at once until some are closed.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// Counts over all listeners.
#[derive(Clone, Default)]
pub(crate) struct Census {
    pub open: Gauge,
    pub refused: Counter,
}

#[derive(Default)]
struct Taken {
    total: usize,
    by_client: HashMap<IpAddr, usize>,
}

struct Seats {
    limit: usize,
    taken: Mutex<Taken>,
    census: Census,
}

struct Seat(Arc<Seats>, IpAddr);

impl Seats {
    /// One other machine gets at most half, so that it cannot lock out the rest.
    fn take(self: &Arc<Self>, client: IpAddr) -> Option<Seat> {
        let share = if is_loopback(client) { self.limit } else { self.limit.div_ceil(2) };
        let mut taken = self.taken.lock();
        if taken.total >= self.limit || taken.by_client.get(&client).is_some_and(|it| *it >= share)
        {
            // Ever more rarely, so that a flood of connections is not a flood of lines.
            if (self.census.refused.inc() + 1).is_power_of_two() {
                tracing::warn!(%client, limit = self.limit, "refused a connection: too many are open");
            }
            return None;
        }
        taken.total += 1;
        *taken.by_client.entry(client).or_default() += 1;
        self.census.open.inc();
        Some(Seat(self.clone(), client))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let Self(seats, client) = self;
        let mut taken = seats.taken.lock();
        taken.total -= 1;
        if let Some(count) = taken.by_client.remove(client).filter(|count| *count > 1) {
            taken.by_client.insert(*client, count - 1);
        }
        seats.census.open.dec();
    }
}

/// A TCP port. Made by [`Gate::listen`](crate::Gate::listen).
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    seats: Arc<Seats>,
    tls: Option<Arc<Tls>>,
    handshakes: JoinSet<Option<Connection>>,
}

impl Listener {
    pub(crate) fn bind(
        address: SocketAddr,
        limit: usize,
        census: Census,
        tls: Option<Arc<Tls>>,
    ) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        // Connections inherit both.
        socket.set_keepalive(true)?;
        socket.set_nodelay(true)?;
        socket.bind(address)?;
        let socket = socket.listen(BACKLOG)?;
        let seats = Arc::new(Seats { limit, taken: Mutex::default(), census });
        Ok(Self { address: socket.local_addr()?, socket, seats, tls, handshakes: JoinSet::new() })
    }

    /// Where it listens, with the port that the system chose for port 0.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Whether its clients must speak TLS.
    pub fn is_encrypted(&self) -> bool {
        self.tls.is_some()
    }

    /// The next connection that is ready for use. One past the limit is closed at once. Dropping the
    /// future loses nothing.
    pub async fn accept(&mut self) -> Connection {
        loop {
            let ready = tokio::select! {
                Some(shaken) = self.handshakes.join_next() => shaken.ok().flatten(),
                accepted = self.socket.accept() => match accepted {
                    Ok((stream, address)) => self.admit(stream, address),
                    Err(error) => {
                        tracing::warn!(%error, address = %self.address, "cannot accept a connection");
                        sleep(PAUSE_AFTER_ERROR).await;
                        None
                    }
                },
            };
            if let Some(connection) = ready {
                return connection;
            }
        }
    }

    fn admit(&mut self, stream: TcpStream, address: SocketAddr) -> Option<Connection> {
        let seat = self.seats.take(address.ip())?;
        let local_address = stream.local_addr().ok()?;
        let peer = Peer { address, local_address, is_encrypted: self.is_encrypted() };
        let Some(tls) = &self.tls else {
            return Some(Connection::new(Box::new(stream), peer, seat));
        };
        let handshake = timeout(HANDSHAKE_TIME, tls.acceptor().accept(stream));
        self.handshakes.spawn(async move {
            let stream = handshake.await.unwrap_or_else(|late| Err(late.into()));
            let stream = stream.inspect_err(|error| {
                tracing::debug!(client = %address, %error, "a TLS handshake failed");
            });
            Some(Connection::new(Box::new(stream.ok()?), peer, seat))
        });
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_other_machine_gets_half_of_the_seats() {
        let seats =
            Arc::new(Seats { limit: 4, taken: Mutex::default(), census: Census::default() });
        let take = |last: u8| seats.take([192, 0, 2, last].into());
        let held = [1, 1, 1, 2, 3, 4].map(take);
        assert_eq!(held.each_ref().map(Option::is_some), [true, true, false, true, true, false]);
        drop(held);
        assert!(seats.taken.lock().by_client.is_empty());
        assert!(take(1).is_some());
    }
}
