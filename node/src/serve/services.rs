//! Wires the crates of the node together, around one opening of its store.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result, anyhow};
use prometheus_client::registry::Registry;
use stripelog_access::{AccessError, Gate, Listener};
use stripelog_engine::{Folder, Status, Store};
use stripelog_http::Parts;
use stripelog_intake::{Intake, Syslog};
use stripelog_kafka::Broker;
use stripelog_search::Search;
use stripelog_topics::Topics;
use tokio::{runtime::Handle, task::JoinSet};
use tokio_util::sync::CancellationToken;

use crate::{
    held::{Held, Running},
    query::Report,
    settings::{Address, Settings},
    units,
};

pub struct Services {
    pub held: Held,
    pub gate: Gate,
    search: Search,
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

        let search = Search::start(topics.clone(), settings.search.clone());
        search.register(&mut registry);
        let (stop, mut tasks) = (CancellationToken::new(), JoinSet::new());
        if let Some(listener) = kafka {
            let stop = stop.clone();
            tasks.spawn(async move { broker.serve(listener, stop).await });
        }
        if let Some(syslog) = syslog {
            let (intake, stop) = (intake.clone(), stop.clone());
            tasks.spawn(async move { intake.serve_syslog(syslog, stop).await });
        }
        if let Some(listener) = http {
            let parts = Parts {
                topics: topics.clone(),
                gate: gate.clone(),
                intake,
                search: search.clone(),
                registry,
                describe: describer(folder.clone()),
                parse_time: |text| units::time(text).map_err(|error| error.to_string()),
                options: settings.http.clone(),
            };
            tasks.spawn(stripelog_http::serve(listener, parts, stop.clone()));
        }

        let running = Running {
            topics,
            users: gate.users().clone(),
            search: search.clone(),
            runtime: Handle::current(),
        };
        Ok(Self { held: Held { store, folder, daemon: Some(running) }, gate, search, stop, tasks })
    }

    /// Fails if the store or a service has ended by itself.
    pub async fn check(&mut self) -> Result<Status> {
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
        self.search.close().await;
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
    let syslog =
        intake.bind_syslog(wanted).await.map_err(|error| cannot_listen("syslog", error))?;
    note("syslog", address, syslog.local_addr(), false);
    Ok(Some(syslog))
}

fn note(protocol: &str, address: &mut Address, bound: SocketAddr, tls: bool) {
    tracing::info!(protocol, address = %bound, tls, "listening");
    address.0 = Some(bound);
}

fn cannot_listen(protocol: &str, error: AccessError) -> anyhow::Error {
    match error {
        AccessError::Listen(..) => anyhow!("{error}; give --{protocol} another address, or off"),
        error => error.into(),
    }
}

/// Makes the JSON of `status`.
fn describer(folder: Folder) -> Box<dyn Fn(Status) -> String + Send + Sync> {
    Box::new(move |status| {
        serde_json::to_string_pretty(&Report::of(status, &folder))
            .expect("a report has only plain fields")
    })
}
