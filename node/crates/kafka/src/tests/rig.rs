//! A broker on a small store.

use std::{net::SocketAddr, sync::Arc};

use stripelog_access::{AccessOptions, Gate};
use stripelog_engine::{Init, Store};
use stripelog_topics::{Partition, Settings, Topics};
use tempfile::TempDir;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::client::Client;
use crate::{Broker, KafkaOptions};

#[derive(Clone, Default)]
pub struct Setup {
    pub kafka: KafkaOptions,
    pub access: AccessOptions,
}

/// It has the topic `t`, of one partition.
pub struct Rig {
    pub topics: Topics,
    pub gate: Gate,
    pub address: SocketAddr,
    setup: Setup,
    stop: CancellationToken,
    serving: JoinHandle<()>,
    folder: TempDir,
}

impl Rig {
    pub async fn new() -> Self {
        Self::with(|_| ()).await
    }

    pub async fn with(change: impl FnOnce(&mut Setup)) -> Self {
        let (folder, mut setup) = (TempDir::new().unwrap(), Setup::default());
        Init::new(&folder).ssd_size(3 << 20).hdd_size(32 << 20).create().unwrap();
        change(&mut setup);
        Self::open(folder, setup).await
    }

    async fn open(folder: TempDir, setup: Setup) -> Self {
        let store = Store::open(&folder).await.unwrap();
        let gate = Gate::open(store.clone(), setup.access.clone()).await.unwrap();
        let topics = Topics::open(store, 100).await.unwrap();
        topics.ensure("t", 1, Settings::default()).await.unwrap();
        let broker = Broker::open(topics.clone(), gate.clone(), setup.kafka.clone()).await.unwrap();
        let listener = gate.listen(([127, 0, 0, 1], 0).into()).unwrap();
        let (address, stop) = (listener.local_addr(), CancellationToken::new());
        let stopped = stop.clone();
        let serving = tokio::spawn(async move { broker.serve(listener, stopped).await });
        Self { topics, gate, address, setup, stop, serving, folder }
    }

    pub async fn restart(self) -> Self {
        self.stop.cancel();
        self.serving.await.unwrap();
        self.topics.store().close().await.unwrap();
        Self::open(self.folder, self.setup).await
    }

    pub async fn connect(&self) -> Client {
        Client::connect(self.address).await
    }

    pub fn partition(&self, topic: &str, number: u32) -> Arc<Partition> {
        self.topics.get(topic).unwrap().partitions[&number].clone()
    }

    /// Where the log of `t` ends.
    pub fn end(&self) -> u64 {
        self.partition("t", 0).watch.offsets().unwrap().end.0
    }
}
