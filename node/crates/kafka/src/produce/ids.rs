//! Gives each idempotent producer an id that no other has had.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use kafka_protocol::{
    ResponseError,
    messages::{InitProducerIdRequest, InitProducerIdResponse, ProducerId},
};
use uuid::Uuid;

/// Counts from a random place at each start. A stored counter would go back with a salvage or a
/// restore, while the producers that it had numbered run on.
pub(crate) struct ProducerIds(AtomicI64);

impl ProducerIds {
    pub fn new() -> Self {
        // The last 62 bits of such a UUID are random.
        Self(AtomicI64::new(Uuid::new_v4().as_u64_pair().1 as i64 & (i64::MAX >> 1)))
    }

    /// A producer that asks again gets a new id, as in Kafka, and starts its sequences anew.
    pub fn answer(&self, request: &InitProducerIdRequest) -> InitProducerIdResponse {
        let response = InitProducerIdResponse::default();
        match request.transactional_id {
            None => response.with_producer_id(ProducerId(self.0.fetch_add(1, Relaxed))),
            Some(_) => response
                .with_error_code(ResponseError::TransactionalIdAuthorizationFailed.code())
                .with_producer_epoch(-1),
        }
    }
}
