//! Takes text, JSON lines, OTLP and syslog into Stripelog's topics.
//!
//! [`Intake::take`] stores the body of one request, whole or not at all, and knows nothing of the
//! transport or of who sent it. [`Intake::serve_syslog`] listens by itself.

// Each module uses only those above it.
mod error;
mod metrics;
mod object;
mod options;
mod partition;
mod request;
mod time;

mod records;

mod lines;
pub mod otlp;

mod convert;

mod intake;

mod syslog;

#[cfg(test)]
mod tests;

pub use error::IntakeError;
pub use intake::Intake;
pub use options::IntakeOptions;
pub use request::{Encoding, Format, Request, Taken};
pub use syslog::Syslog;
