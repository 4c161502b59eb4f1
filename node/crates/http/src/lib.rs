//! The HTTP interface and web page of a Stripelog node.
//!
//! A request passes the guard, which settles who sent it, and then goes to one of the routes.

// Each module uses only those above it.
mod parts;
mod refusal;
mod shown;

mod body;
mod caller;
mod guard;

mod health;
mod intake;
mod metrics;
mod page;
mod records;
mod search;
mod topics;

mod routes;
mod socket;

mod server;

pub use parts::{HttpOptions, Parts};
pub use server::serve;
pub use shown::Shown;
