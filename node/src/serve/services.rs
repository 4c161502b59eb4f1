//! Wires the crates of the node together, around one opening of its store.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result, anyhow};
use prometheus_client::registry::Registry;
use stripelog_access::{Gate, Listener};
use stripelog_engine::{Folder, Store};
use stripelog_intake::{Intake, Syslog};
use stripelog_kafka::Broker;
use stripelog_topics::Topics;
use tokio::{runtime::Handle, task::JoinSet};
use tokio_util::sync::CancellationToken;

use crate::{
    held::{Held, Running},
    settings::{Address, Settings},
};

pub struct Services {
    pub held: Held,
    pub gate: Gate,
    stop: CancellationToken,
    /// Each serves an address until `stop`.
    tasks: JoinSet<()>,
}

impl Services {
    /// Notes in `settings` the ports that it got, so that a second start gets the same.
    pub async fn start(store: Store, folder: Folder, settings: &mut Settings) -> Result<Self> {
        let gate = Gate::open(store.clone(), settings.access.clone()).await?;
        let topics = Topics::open(store.clone(), settings.max_partitions).await?;
        let mut registry = Registry::with_prefix("stripelog");
        gate.register(&mut registry);
        let broker = Broker::open(topics.clone(), gate.clone(), settings.kafka.clone()).await?;
        broker.register(&mut registry);
        let intake = Intake::new(topics.clone(), gate.clone(), settings.intake.clone());
        intake.register(&mut registry);

        // All are bound before any is served, so that a failed start has taken nothing.
        let kafka = listen(&gate, "kafka", &mut settings.kafka_address)?;
        let http = listen(&gate, "http", &mut settings.http_address)?;
        let syslog = listen_for_syslog(&intake, &mut settings.syslog_address).await?;

        let (stop, mut tasks) = (CancellationToken::new(), JoinSet::new());
        if let Some(listener) = kafka {
            let stop = stop.clone();
            tasks.spawn(async move { broker.serve(listener, stop).await });
        }
        if let Some(listener) = http {
            let stop = stop.clone();
            tasks.spawn(async move {
                stop.cancelled().await;
                drop(listener);
            });
        }
        if let Some(syslog) = syslog {
            let (intake, stop) = (intake.clone(), stop.clone());
            tasks.spawn(async move { intake.serve_syslog(syslog, stop).await });
        }

        let running = Running { topics, users: gate.users().clone(), runtime: Handle::current() };
        Ok(Self { held: Held { store, folder, daemon: Some(running) }, gate, stop, tasks })
    }

    /// Fails if the store or a service has ended by itself.
    pub async fn check(&mut self) -> Result<stripelog_engine::Status> {
        anyhow::ensure!(self.tasks.try_join_next().is_none(), "a service has ended unexpectedly");
        self.held.store.status().await.context("the engine has stopped unexpectedly")
    }

    /// Accepts no more, and gives what is in flight some time to finish.
    pub async fn drain(&mut self, patience: Duration) {
        self.stop.cancel();
        let all_ended = async { while self.tasks.join_next().await.is_some() {} };
        if tokio::time::timeout(patience, all_ended).await.is_err() {
            tracing::warn!("some clients have not finished in time, and are cut off");
            self.tasks.shutdown().await;
        }
    }

    pub async fn close(self) -> Result<()> {
        self.held.store.close().await.context("the store did not close cleanly")
    }
}

fn listen(gate: &Gate, protocol: &str, address: &mut Address) -> Result<Option<Listener>> {
    let Some(wanted) = address.0 else { return Ok(None) };
    let listener = gate.listen(wanted).map_err(|error| cannot_listen(protocol, error))?;
    note(protocol, address, listener.local_addr(), listener.is_encrypted());
    Ok(Some(listener))
}

async fn listen_for_syslog(intake: &Intake, address: &mut Address) -> Result<Option<Syslog>> {
    let Some(wanted) = address.0 else { return Ok(None) };
    let syslog = intake.bind_syslog(wanted).await.map_err(|it| cannot_listen("syslog", it))?;
    note("syslog", address, syslog.local_addr(), false);
    Ok(Some(syslog))
}

fn note(protocol: &str, address: &mut Address, bound: SocketAddr, tls: bool) {
    tracing::info!(protocol, address = %bound, tls, "listening");
    address.0 = Some(bound);
}

fn cannot_listen(protocol: &str, error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!(
        "{error}\nTo serve {protocol} elsewhere or not at all, give --{protocol} an address or `off`."
    )
}
