//! What can be set, and its defaults.

use std::{net::Ipv4Addr, path::PathBuf, time::Duration};

use stripelog_access::AccessOptions;
use stripelog_http::HttpOptions;
use stripelog_intake::IntakeOptions;
use stripelog_kafka::KafkaOptions;
use stripelog_search::SearchOptions;
use tracing::level_filters::LevelFilter;

use super::kinds::{Address, LogFormat};

#[derive(Clone, Debug)]
pub struct Settings {
    pub kafka_address: Address,
    pub http_address: Address,
    pub syslog_address: Address,
    pub log_level: LevelFilter,
    pub log_format: LogFormat,
    pub stop_timeout: Duration,
    pub max_partitions: usize,
    pub(super) tls_certificate: Option<PathBuf>,
    pub(super) tls_key: Option<PathBuf>,
    pub access: AccessOptions,
    pub kafka: KafkaOptions,
    pub http: HttpOptions,
    pub intake: IntakeOptions,
    pub search: SearchOptions,
}

impl Default for Settings {
    fn default() -> Self {
        let loopback = |port| Address(Some((Ipv4Addr::LOCALHOST, port).into()));
        Self {
            kafka_address: loopback(9092),
            http_address: loopback(9480),
            syslog_address: Address(None),
            log_level: LevelFilter::INFO,
            log_format: LogFormat::Auto,
            stop_timeout: Duration::from_secs(10),
            max_partitions: 50_000,
            tls_certificate: None,
            tls_key: None,
            access: <_>::default(),
            kafka: <_>::default(),
            http: <_>::default(),
            intake: <_>::default(),
            search: <_>::default(),
        }
    }
}
