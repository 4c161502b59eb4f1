//! Syslog over UDP and TCP. Its senders cannot log in, and are never answered: they can add records to
//! one topic, and do nothing else.

// Each module uses only those above it.
mod framing;
mod message;

mod queue;

mod listen;

pub use listen::Syslog;
