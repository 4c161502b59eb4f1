//! The one way into a node.

use std::{
    io,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use prometheus_client::{metrics::counter::Counter, registry::Registry};
use stripelog_engine::{Error, Store};

use crate::{
    budget::{Budget, Permit},
    connection::{Peer, is_loopback},
    listener::{Census, Listener},
    pace::Pace,
    password::Passwords,
    principal::{Directory, LoginError, Principal},
    quota::{Meters, Quotas},
    readers::{ReaderPermit, ReadersShare},
    rights::Right,
    scram::Scram,
    tls::{Tls, TlsError, TlsFiles},
    users::{UserError, Users},
    verifier::Mechanism,
};

/// Who may connect, and how much all may use.
#[derive(Clone, Debug)]
pub struct AccessOptions {
    /// The explicit choice to serve other machines without a login. Where the protocol has logins and
    /// the store has users, clients must still log in. Default false.
    pub allow_anonymous: bool,
    /// The same choice, only for protocols that have no logins. Default false.
    pub allow_anonymous_syslog: bool,
    /// With these, Kafka and HTTP are served only over TLS. Default none.
    pub tls: Option<TlsFiles>,
    /// For each listener. Default 10,000.
    pub max_connections: usize,
    /// The memory for requests and answers in flight. One request at a time can go past it. Default
    /// 256 MiB.
    pub memory_bytes: usize,
    /// Default none.
    pub quotas: Quotas,
}

impl Default for AccessOptions {
    fn default() -> Self {
        Self {
            allow_anonymous: false,
            allow_anonymous_syslog: false,
            tls: None,
            max_connections: 10_000,
            memory_bytes: 256 << 20,
            quotas: Quotas::default(),
        }
    }
}

const MIN_MEMORY_BYTES: usize = 1 << 20;

/// Why a gate cannot open or listen.
#[derive(Debug, thiserror::Error)]
pub enum AccessError {
    /// The address is not loopback, and there are no users.
    #[error(
        "other machines can reach {0}, and the store has no users; add one with `stripelog user add`, \
         or set allow_anonymous to let everyone in"
    )]
    NoUsers(SocketAddr),
    /// The address is not loopback, and its protocol has no logins.
    #[error(
        "other machines can reach {0}, and its protocol has no logins; set \
         serve.syslog.allow_anonymous to let everyone write there"
    )]
    NoLogins(SocketAddr),
    /// The system refused.
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    /// An option is out of its range.
    #[error("there must be room for a connection, and at least 1 MiB of memory for requests")]
    TooSmall,
    /// The certificate or key cannot be used.
    #[error(transparent)]
    Tls(#[from] TlsError),
    /// The users cannot be read.
    #[error(transparent)]
    Users(#[from] UserError),
}

/// Users, quotas and memory, as all protocols share them. Clones are one gate.
#[derive(Clone)]
pub struct Gate(Arc<Shared>);

struct Shared {
    allow_anonymous: bool,
    allow_anonymous_syslog: bool,
    max_connections: usize,
    tls: Option<Arc<Tls>>,
    users: Users,
    directory: Directory,
    passwords: Passwords,
    budget: Arc<Budget>,
    readers: ReadersShare,
    /// Those of users and of topics, for reading and then for writing.
    meters: [[Meters; 2]; 2],
    census: Census,
    failed_logins: Counter,
    throttled: Counter,
}

impl Gate {
    /// Reads the users of `store`, and the TLS files.
    pub async fn open(store: Store, options: AccessOptions) -> Result<Self, AccessError> {
        let AccessOptions {
            allow_anonymous,
            allow_anonymous_syslog,
            tls,
            max_connections,
            memory_bytes,
            quotas,
        } = options;
        if max_connections == 0 || memory_bytes < MIN_MEMORY_BYTES {
            return Err(AccessError::TooSmall);
        }
        let decoy_seed = store.status().await.map_err(UserError::from)?.id.to_string();
        let users = match Users::open(store.clone()).await {
            Err(UserError::Store(Error::KeysUnknown(_))) => {
                tracing::warn!(
                    "the store's users are unknown, so nobody can log in until a salvage"
                );
                Users::unread(store, true)
            }
            opened => opened?,
        };
        let meters = || {
            [
                Meters::new(quotas.each_user, &quotas.users),
                Meters::new(quotas.each_topic, &quotas.topics),
            ]
        };
        let budget = Budget::new(memory_bytes);
        Ok(Self(Arc::new(Shared {
            allow_anonymous,
            allow_anonymous_syslog: allow_anonymous_syslog || allow_anonymous,
            max_connections,
            tls: tls.map(Tls::load).transpose()?.map(Arc::new),
            directory: Directory { roll: users.roll(), decoy_seed: decoy_seed.as_bytes().into() },
            users,
            passwords: Passwords::new(),
            readers: ReadersShare::new(budget.clone(), memory_bytes),
            budget,
            meters: [meters(), meters()],
            census: Census::default(),
            failed_logins: Counter::default(),
            throttled: Counter::default(),
        })))
    }

    /// Its users, to list and change.
    pub fn users(&self) -> &Users {
        &self.0.users
    }

    /// Listens for a protocol that has logins. An address that is not loopback takes users or
    /// [`AccessOptions::allow_anonymous`]; once such a gate has had users, it admits no anonymous client.
    pub fn listen(&self, address: SocketAddr) -> Result<Listener, AccessError> {
        if !is_loopback(address.ip()) && !self.0.users.expose(self.0.allow_anonymous) {
            return Err(AccessError::NoUsers(address));
        }
        self.bind(address, self.0.tls.clone())
    }

    /// Listens in clear for a protocol that has no logins, such as syslog. An address that is not
    /// loopback takes the explicit choice. Bind a UDP port only after this has agreed.
    pub fn listen_without_logins(&self, address: SocketAddr) -> Result<Listener, AccessError> {
        if !is_loopback(address.ip()) && !self.0.allow_anonymous_syslog {
            return Err(AccessError::NoLogins(address));
        }
        self.bind(address, None)
    }

    fn bind(&self, address: SocketAddr, tls: Option<Arc<Tls>>) -> Result<Listener, AccessError> {
        Listener::bind(address, self.0.max_connections, self.0.census.clone(), tls)
            .map_err(|cause| AccessError::Listen(address, cause))
    }

    /// Reads the TLS files again, for new connections. If that fails, the old ones stay in use.
    pub fn reload_tls(&self) -> Result<(), TlsError> {
        self.0.tls.as_ref().map_or(Ok(()), |tls| tls.reload())
    }

    /// A client that has not logged in, with every right, or `None` if clients must log in.
    pub fn anonymous(&self) -> Option<Principal> {
        Principal::anonymous(self.0.directory.roll.clone())
    }

    /// Checks a password that `peer` sent. The first time takes milliseconds, on another thread.
    pub async fn check_password(
        &self,
        peer: &Peer,
        name: &str,
        password: &[u8],
    ) -> Result<Principal, LoginError> {
        let checked = match peer.is_private() {
            true => self.0.passwords.check(&self.0.directory, name, password).await,
            false => Err(LoginError::NeedsTls),
        };
        checked.inspect_err(|_| _ = self.0.failed_logins.inc())
    }

    /// Checks the one message of SASL PLAIN (RFC 4616).
    pub async fn check_plain(&self, peer: &Peer, message: &[u8]) -> Result<Principal, LoginError> {
        match message.splitn(4, |byte| *byte == 0).collect::<Vec<_>>()[..] {
            [role, name, password] if role.is_empty() || role == name => {
                self.check_password(peer, &String::from_utf8_lossy(name), password).await
            }
            _ => Err(LoginError::Malformed("it must hold one user's name and a password")),
        }
    }

    /// Begins a SCRAM exchange.
    pub fn scram(&self, mechanism: Mechanism) -> Scram {
        Scram::new(mechanism, self.0.directory.clone(), self.0.failed_logins.clone())
    }

    /// Counts one request, which read or wrote so many bytes of each topic, against the quotas. Gives
    /// how long the client must now pause. Syslog's senders have no `principal`.
    pub fn charge<'a>(
        &self,
        principal: Option<&Principal>,
        right: Right,
        topics: impl IntoIterator<Item = (&'a str, u64)>,
    ) -> Duration {
        let pause = self.meter(principal, right, topics, 1);
        self.0.throttled.inc_by(u64::from(!pause.is_zero()));
        pause
    }

    /// For a protocol that refuses rather than delays: counts a request, unless the client must still
    /// pause for those before it.
    pub fn admit(&self, principal: &Principal, right: Right, topic: &str) -> Result<(), Duration> {
        let pause = self.charge_bytes(Some(principal), right, topic, 0);
        if !pause.is_zero() {
            self.0.throttled.inc();
            return Err(pause);
        }
        self.meter(Some(principal), right, [(topic, 0)], 1);
        Ok(())
    }

    /// As [`Gate::charge`], for more bytes of a request that has been counted. With 0 bytes, it only
    /// tells what is left of the pause.
    pub fn charge_bytes(
        &self,
        principal: Option<&Principal>,
        right: Right,
        topic: &str,
        bytes: u64,
    ) -> Duration {
        self.meter(principal, right, [(topic, bytes)], 0)
    }

    fn meter<'a>(
        &self,
        principal: Option<&Principal>,
        right: Right,
        topics: impl IntoIterator<Item = (&'a str, u64)>,
        requests: u64,
    ) -> Duration {
        let [of_users, of_topics] = &self.0.meters[usize::from(right == Right::Write)];
        let (now, mut total, mut pause) = (Instant::now(), 0u64, Duration::ZERO);
        for (topic, bytes) in topics {
            total = total.saturating_add(bytes);
            pause = pause.max(of_topics.charge(topic, bytes, requests, now));
        }
        let user = principal.map(|it| it.name().unwrap_or_default());
        user.map_or(pause, |user| pause.max(of_users.charge(user, total, requests, now)))
    }

    /// Waits for memory, in turn.
    pub async fn reserve(&self, bytes: usize) -> Permit {
        let mut permit = self.expect(bytes);
        permit.grow(bytes).await;
        permit
    }

    /// Whether over half of the memory is free. Only then may some be kept for what nobody needs yet.
    pub fn has_memory_to_spare(&self) -> bool {
        self.0.budget.has_memory_to_spare()
    }

    /// An empty permit for a length that a client only claims. [Grow](Permit::grow) it as the bytes
    /// arrive.
    pub fn expect(&self, claimed_bytes: usize) -> Permit {
        self.0.budget.permit(claimed_bytes)
    }

    /// Waits for memory that will be held for as long as a client takes to read.
    pub async fn reserve_for_reader(&self, bytes: usize) -> ReaderPermit {
        self.0.readers.reserve(bytes).await
    }

    /// Whether some request waits for memory, so that holders should give theirs up soon.
    pub fn is_contended(&self) -> bool {
        self.0.budget.is_contended()
    }

    /// Times a client while it sends a request or reads an answer.
    pub fn pace(&self) -> Pace {
        Pace::new(self.0.budget.clone())
    }

    /// Adds the metrics of connections, logins, quotas and memory.
    pub fn register(&self, registry: &mut Registry) {
        let Shared { census, failed_logins, throttled, budget, .. } = &*self.0;
        registry.register("connections", "Connections that are open", census.open.clone());
        let counters = [
            ("connections_refused", "Connections closed for being past the limit", &census.refused),
            ("logins_failed", "Attempts to log in that were refused", failed_logins),
            ("requests_throttled", "Requests that went past a quota", throttled),
        ];
        for (name, help, counter) in counters {
            registry.register(name, help, counter.clone());
        }
        budget.register(registry);
    }
}
