//! Gives each idempotent producer an id that no other has had.

use std::ops::Range;

use kafka_protocol::{
    ResponseError,
    messages::{InitProducerIdRequest, InitProducerIdResponse, ProducerId},
};
use prost::Message;
use stripelog_engine::{Error, Result, Store, StoreId};
use tokio::sync::Mutex;

/// So many are set aside with one commit. A restart gives up those that are left.
const BLOCK: i64 = 1000;

#[derive(Clone, Copy, PartialEq, Message)]
struct SetAside {
    #[prost(int64, tag = "1")]
    below: i64,
}

pub(crate) struct ProducerIds {
    store: Store,
    key: String,
    first: i64,
    unused: Mutex<Range<i64>>,
}

impl ProducerIds {
    /// An import brings the producers of another store along. So each store has a counter of its
    /// own, which starts at a random place, below 2^53 for the sake of JavaScript.
    pub fn new(store: Store, id: StoreId) -> Self {
        let (key, first) = (format!("stripelog/kafka/producer-ids/{id}"), (id.0 >> 76) as i64);
        Self { store, key, first, unused: Mutex::default() }
    }

    /// A producer that asks again gets a new id, as in Kafka, and starts its sequences anew.
    pub async fn answer(&self, request: &InitProducerIdRequest) -> InitProducerIdResponse {
        let id = match request.transactional_id {
            Some(_) => Err(ResponseError::TransactionalIdAuthorizationFailed),
            None => self.next().await.map_err(|error| {
                tracing::warn!(%error, "cannot give a producer an id");
                ResponseError::CoordinatorLoadInProgress
            }),
        };
        let response = InitProducerIdResponse::default();
        match id {
            Ok(id) => response.with_producer_id(ProducerId(id)),
            Err(error) => response.with_error_code(error.code()).with_producer_epoch(-1),
        }
    }

    async fn next(&self) -> Result<i64> {
        let mut unused = self.unused.lock().await;
        loop {
            if let Some(id) = unused.next() {
                return Ok(id);
            }
            let stored = self.store.key(&self.key).await?;
            let start = stored.as_deref().map(SetAside::decode).transpose();
            let start = start.map_err(|_| Error::Invalid(format!("{:?} is damaged", self.key)))?;
            let start = start.map_or(self.first, |it| it.below);
            let below = start.saturating_add(BLOCK);
            let value = SetAside { below }.encode_to_vec();
            self.store.put_key_if(&self.key, stored.as_deref(), value).await?;
            *unused = start..below;
        }
    }
}
