//! The intake on a real store.

mod rig;

mod bodies;
mod otlp;
mod syslog;
