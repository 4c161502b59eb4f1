//! Who may use a Stripelog node, and how much.
//!
//! Every protocol goes through one [`Gate`]: it listens, tells who a client is, meters what the client
//! moves, and lends the memory that its requests take. [`Users`] also works without one.

// Each module uses only those above it.
mod budget;
mod pace;
mod quota;
mod readers;
mod rights;
mod verifier;

mod connection;
mod tls;

mod listener;
mod users;

mod principal;

mod password;
mod scram;

mod gate;

#[cfg(test)]
mod tests;

pub use budget::Permit;
pub use connection::{Connection, Peer};
pub use gate::{AccessError, AccessOptions, Gate};
pub use listener::Listener;
pub use pace::{Pace, TooSlow};
pub use principal::{LoginError, Principal};
pub use quota::{Quota, Quotas};
pub use readers::ReaderPermit;
pub use rights::{BadGrant, Grant, Right};
pub use scram::{Scram, ScramStep};
pub use tls::{TlsError, TlsFiles};
pub use users::{USER_KEY_PREFIX, User, UserError, Users};
pub use verifier::Mechanism;
