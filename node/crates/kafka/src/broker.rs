//! A broker's life: opening, accepting connections, and stopping.

use std::{sync::Arc, time::Duration};

use prometheus_client::registry::Registry;
use stripelog_access::{Gate, Listener};
use stripelog_engine::Result;
use stripelog_topics::Topics;
use tokio::{task::JoinSet, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{connection, dispatch::Parts, options::KafkaOptions};

/// How long a stop waits for answers to be made and read.
const GRACE: Duration = Duration::from_secs(5);

/// Answers Kafka's clients from a node's topics. Clones are one broker.
#[derive(Clone)]
pub struct Broker(Arc<Parts>);

impl Broker {
    /// Reads what the store knows of producers and consumer groups. Open one for a store at a time.
    pub async fn open(topics: Topics, gate: Gate, options: KafkaOptions) -> Result<Self> {
        Ok(Self(Arc::new(Parts::open(topics, gate, options).await?)))
    }

    /// Adds the metrics of requests, records and consumer groups.
    pub fn register(&self, registry: &mut Registry) {
        self.0.register(registry);
    }

    /// Serves the clients of `listener` until `stop`, and then answers the requests that it has read.
    pub async fn serve(&self, mut listener: Listener, stop: CancellationToken) {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                () = stop.cancelled() => break,
                Some(_) = connections.join_next() => {}
                client = listener.accept() => {
                    let (parts, stop) = (self.0.clone(), stop.child_token());
                    connections.spawn(async move { connection::serve(&parts, client, stop).await });
                }
            }
        }
        drop(listener);
        let _ = timeout(GRACE, async { while connections.join_next().await.is_some() {} }).await;
        connections.shutdown().await;
    }
}
