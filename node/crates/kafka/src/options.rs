//! What an operator can choose.

use std::{fmt, str::FromStr};

use crate::groups::GroupOptions;

/// How a [`Broker`](crate::Broker) behaves.
#[derive(Clone, Debug)]
pub struct KafkaOptions {
    /// Where clients are told to connect. Default: the address that each reached the node on.
    pub advertise: Option<Endpoint>,
    /// Whether a client that may write to a topic makes it by asking for it. Default true.
    pub auto_create_topics: bool,
    /// How many partitions a topic gets if its maker does not say. Default 1.
    pub default_partitions: u32,
    /// The longest request. A longer one ends its connection. Default 32 MiB.
    pub max_frame_bytes: usize,
    /// For how many pairs of an idempotent producer and a partition resent batches are recognised.
    /// Each takes a key in the store. Default 50,000.
    pub max_producer_states: usize,
    /// The limits of consumer groups.
    pub groups: GroupOptions,
}

impl Default for KafkaOptions {
    fn default() -> Self {
        Self {
            advertise: None,
            auto_create_topics: true,
            default_partitions: 1,
            max_frame_bytes: 32 << 20,
            max_producer_states: 50_000,
            groups: GroupOptions::default(),
        }
    }
}

/// A host and a port. As text it is `logs.example.com:9092` or `[2001:db8::1]:9092`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// A name, or an address without brackets.
    pub host: String,
    /// The TCP port.
    pub port: u16,
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

/// Text that is not an [`Endpoint`].
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "{0:?} is not an address that clients can connect to; use one such as logs.example.com:9092"
)]
pub struct BadEndpoint(String);

impl FromStr for Endpoint {
    type Err = BadEndpoint;

    fn from_str(text: &str) -> Result<Self, BadEndpoint> {
        let is_name = |host: &str| {
            (1..=253).contains(&host.len())
                && host.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        let parts = match text.parse::<std::net::SocketAddr>() {
            Ok(address) if address.ip().is_unspecified() => None,
            Ok(address) => Some((address.ip().to_string(), address.port())),
            Err(_) => (text.rsplit_once(':').filter(|(host, _)| is_name(host)))
                .and_then(|(host, port)| Some((host.to_owned(), port.parse().ok()?))),
        };
        match parts {
            Some((host, port @ 1..)) => Ok(Self { host, port }),
            _ => Err(BadEndpoint(text.to_owned())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_is_something_to_connect_to() {
        let parse = |text: &str| text.parse().ok().map(|it: Endpoint| (it.host, it.port));
        assert_eq!(parse("logs.example.com:19092"), Some(("logs.example.com".into(), 19092)));
        assert_eq!(parse("[::1]:9092"), Some(("::1".into(), 9092)));
        for bad in ["logs", ":9092", "logs:0", "0.0.0.0:9092", "[::]:1", "PLAINTEXT://a:1", "::1"] {
            assert_eq!(parse(bad), None, "{bad}");
        }
    }
}
