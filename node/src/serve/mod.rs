//! The daemon, from its start to its stop.

// Each module uses only those above it.
mod desk;
mod services;

mod system;

use std::{
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use stripelog_engine::{Status, Store};
use tokio::runtime::Runtime;

use crate::{
    advice,
    settings::Settings,
    share::{Access, Keeper, Server},
    shutdown,
};
use desk::Errand;
pub use desk::{Desk, Runner, Turn};
use services::Services;

const CHECK_EVERY: Duration = Duration::from_secs(2);

/// A daemon that is yet to start. A signal that comes meanwhile is kept for it.
pub struct Launch {
    sender: Sender<Errand>,
    errands: Receiver<Errand>,
}

struct Daemon {
    access: Access,
    settings: Settings,
    runtime: Runtime,
    /// The problems that were last logged.
    problems: Vec<String>,
}

impl Launch {
    pub fn new() -> Result<Self> {
        let (sender, errands) = mpsc::channel();
        system::watch_signals(sender.clone())?;
        Ok(Self { sender, errands })
    }

    /// Serves until it is asked to stop. `notes` are for its log.
    pub fn serve(
        self,
        access: Access,
        mut settings: Settings,
        notes: &[String],
        runner: Runner,
    ) -> Result<()> {
        system::start_logging(&settings);
        notes.iter().for_each(|note| tracing::info!("{}", note.replace('\n', " ")));
        let (version, store) = (env!("CARGO_PKG_VERSION"), access.folder.path().display());
        tracing::info!(version, %store, pid = std::process::id(), "starting");
        let addresses = [settings.kafka_address, settings.http_address, settings.syslog_address];
        let listeners = addresses.iter().filter(|it| it.0.is_some()).count();
        let connections = &mut settings.access.max_connections;
        *connections = system::raise_file_limit(*connections, listeners);

        let doors = access.become_daemon()?;
        let runtime = Runtime::new().context("cannot start threads; raise the limit on them")?;
        let mut daemon = Daemon { access, settings, runtime, problems: Vec::new() };
        let services = daemon.start()?;
        let desk = Arc::new(Desk::new(services.held.clone(), runner, self.sender));
        // Dropped last, so that whoever finds the doors free finds the disks free too.
        let servers = doors.serve(&(desk.clone() as Arc<dyn Keeper>))?;
        let (services, outcome) = daemon.attend(services, &desk, self.errands)?;
        let stopped = daemon.stop(services, &servers);
        daemon.runtime.shutdown_background();
        shutdown::forget_request();
        outcome.and(stopped).inspect(|()| tracing::info!("stopped"))
    }
}

impl Daemon {
    fn start(&mut self) -> Result<Services> {
        let (store, folder) = (self.access.open()?, self.access.folder.clone());
        let started = self.runtime.block_on(Services::start(store, folder, &mut self.settings));
        started.and_then(|mut services| self.check(&mut services).map(|()| services))
    }

    /// Runs errands until the end. Gives the services to stop, and whether that end was asked for.
    fn attend(
        &mut self,
        mut services: Services,
        desk: &Desk,
        errands: Receiver<Errand>,
    ) -> Result<(Services, Result<()>)> {
        let scheme = if self.settings.access.tls.is_some() { "https" } else { "http" };
        let page = self.settings.http_address.0.map(|address| format!("{scheme}://{address}/"));
        tracing::info!(page, "ready");
        system::notify("READY=1");
        loop {
            match errands.recv_timeout(CHECK_EVERY) {
                Ok(Errand::Stop) => return Ok((services, Ok(()))),
                Ok(Errand::ReloadTls) => match services.gate.reload_tls() {
                    Ok(()) => tracing::info!("reloaded any TLS files"),
                    Err(error) => tracing::error!(%error, "the old TLS files stay in use"),
                },
                Ok(Errand::Amend(amendment, done)) => {
                    tracing::info!("closing the store, to change it");
                    self.runtime.block_on(services.drain(self.settings.stop_timeout));
                    self.runtime.block_on(services.close())?;
                    let amend = Store::amend(self.access.folder.path(), amendment);
                    let amended = self.runtime.block_on(amend);
                    services = self.start()?;
                    desk.replace(services.held.clone());
                    let _ = done.send(amended.map_err(Into::into));
                }
                Err(_) => {
                    if let Err(error) = self.check(&mut services) {
                        return Ok((services, Err(error)));
                    }
                }
            }
        }
    }

    /// Logs a change of health.
    fn check(&mut self, services: &mut Services) -> Result<()> {
        let status = self.runtime.block_on(services.check())?;
        if status.problems != self.problems {
            log_health(&status, &self.access);
            self.problems = status.problems;
        }
        Ok(())
    }

    fn stop(&self, mut services: Services, servers: &[Server]) -> Result<()> {
        tracing::info!("stopping");
        system::notify("STOPPING=1");
        let (began, patience) = (Instant::now(), self.settings.stop_timeout);
        servers.iter().for_each(Server::dismiss);
        self.runtime.block_on(services.drain(patience));
        if !servers.iter().all(|it| it.wait_for_commands(patience.saturating_sub(began.elapsed())))
        {
            tracing::warn!("some commands have not finished in time, and are cut off");
        }
        self.runtime.block_on(services.close())
    }
}

fn log_health(status: &Status, access: &Access) {
    match advice::next_step(status, access.folder.path()) {
        None => tracing::info!(health = %status.health, "the store is well again"),
        Some(next_step) => tracing::warn!(
            health = %status.health,
            writable = status.is_writable,
            problems = status.problems.join("; "),
            next_step,
            "the store needs attention",
        ),
    }
}
