//! Kafka's record batches, in its message format 2. A producer's batch is stored as it came.

// Each module uses only those above it.
mod error;

mod codec;
pub(crate) mod header;

pub(crate) mod body;

mod accept;

pub use accept::{Accepted, accept};
pub(crate) use body::for_each;
pub use body::{MAX_INFLATED_BYTES, millis, producer_of};
pub use error::BadBatch;
pub use header::{Header, Producer};
