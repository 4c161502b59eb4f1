use std::path::PathBuf;

use anyhow::Result;
use tracing::level_filters::LevelFilter;

use super::{global::Global, init};
use crate::{
    serve::{Launch, Runner},
    settings::{self, Address, LogFormat},
};

/// Run the daemon: Kafka, HTTP, OTLP, syslog and search
///
/// Other commands work while it runs. Its settings are under `serve` in STORE/stripelog.toml, and
/// these options take their place. An ADDR is HOST:PORT, a port on 127.0.0.1, or off.
#[derive(clap::Args)]
pub struct Args {
    /// The store's folder
    store: PathBuf,
    /// Where Kafka clients connect [default: 127.0.0.1:9092]
    #[arg(long, value_name = "ADDR")]
    kafka: Option<Address>,
    /// Where the HTTP API and the web page are [default: 127.0.0.1:9480]
    #[arg(long, value_name = "ADDR")]
    http: Option<Address>,
    /// Where syslog messages arrive, by UDP and TCP [default: off]
    #[arg(long, value_name = "ADDR")]
    syslog: Option<Address>,
    /// Make the default store if there is none
    #[arg(long)]
    create: bool,
    /// Serve other machines without a login
    #[arg(long)]
    allow_anonymous: bool,
    /// The least that is logged: error, warn, info, debug or trace [default: info]
    #[arg(long, value_name = "LEVEL", value_parser = settings::log_level)]
    log_level: Option<LevelFilter>,
    /// How the log is written to standard error [default: auto]
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<LogFormat>,
}

impl Args {
    pub fn run(self, global: Global<'_>, runner: Runner) -> Result<()> {
        let launch = Launch::new()?;
        let notes = if self.create { init::create_if_missing(&self.store)? } else { Vec::new() };
        let access = global.access(&self.store)?;
        let mut settings = settings::read(&access.folder)?;
        settings.kafka_address = self.kafka.unwrap_or(settings.kafka_address);
        settings.http_address = self.http.unwrap_or(settings.http_address);
        settings.syslog_address = self.syslog.unwrap_or(settings.syslog_address);
        settings.access.allow_anonymous |= self.allow_anonymous;
        settings.log_level = self.log_level.unwrap_or(settings.log_level);
        settings.log_format = self.log_format.unwrap_or(settings.log_format);
        launch.serve(access, settings, &notes, runner)
    }
}
