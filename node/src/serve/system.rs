//! The daemon's dealings with the system that runs it.

use std::{
    env,
    io::{self, IsTerminal},
    os::{
        linux::net::SocketAddrExt,
        unix::{
            ffi::OsStrExt,
            net::{SocketAddr, UnixDatagram},
        },
    },
    sync::mpsc::Sender,
    thread,
};

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signal_hook::{consts::SIGHUP, iterator::Signals};

use super::desk::Errand;
use crate::{
    settings::{LogFormat, Settings},
    shutdown,
};

/// For disks, commands and listeners.
const SPARE_FILES: u64 = 512;

pub fn start_logging(settings: &Settings) {
    let logger = tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_max_level(settings.log_level)
        .with_target(false)
        // It would report a closed standard error there, and panic.
        .log_internal_errors(false);
    match settings.log_format {
        LogFormat::Text => logger.init(),
        LogFormat::Auto if io::stderr().is_terminal() => logger.init(),
        LogFormat::Auto | LogFormat::Json => logger.json().flatten_event(true).init(),
    }
}

/// SIGINT and SIGTERM ask for a stop, which is then no failure. SIGHUP asks for the TLS files.
pub fn watch_signals(errands: Sender<Errand>) -> Result<()> {
    let stopping = errands.clone();
    shutdown::defer();
    shutdown::on_request(move || drop(stopping.send(Errand::Stop)));
    shutdown::watch_signals()?;
    let mut hang_ups = Signals::new([SIGHUP]).context("cannot watch for signals")?;
    let reload = move || hang_ups.forever().for_each(|_| drop(errands.send(Errand::ReloadTls)));
    thread::Builder::new().spawn(reload).map(drop).context("cannot start a thread")
}

/// Gives how many connections each of `listeners` can have without starving the store of files.
pub fn raise_file_limit(wanted: usize, listeners: usize) -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let share = (files - SPARE_FILES.min(files / 2)) / listeners.max(1) as u64;
    if share >= wanted as u64 {
        return wanted;
    }
    let advice = "the limit on open files allows fewer connections; raise it (ulimit -Hn)";
    tracing::warn!(files, max_connections = share, "{advice}");
    share as usize
}

/// Tells systemd, if it asked, as `sd_notify` does.
pub fn notify(state: &str) {
    let Some(name) = env::var_os("NOTIFY_SOCKET") else { return };
    let send = || {
        let address = match name.as_bytes().strip_prefix(b"@") {
            Some(name) => SocketAddr::from_abstract_name(name)?,
            None => SocketAddr::from_pathname(&name)?,
        };
        UnixDatagram::unbound()?.send_to_addr(state.as_bytes(), &address)
    };
    if let Err(error) = send() {
        tracing::warn!(%error, "cannot notify the service manager");
    }
}
