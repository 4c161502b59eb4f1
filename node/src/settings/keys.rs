//! The name, kind and meaning of each setting.

use anyhow::Result;

use super::{kinds::*, values::Settings};

pub struct Key {
    /// Within `[serve]`.
    pub name: &'static str,
    pub about: &'static str,
    pub set: fn(&mut Settings, &[String]) -> Result<()>,
    pub show: fn(&Settings) -> String,
}

macro_rules! keys {
    ($(#[doc = $about:literal] $name:literal: $kind:ident => $($field:ident).+,)*) => {
        &[$(Key {
            name: $name,
            about: $about.trim_ascii(),
            set: |settings, values| ($kind.parse)(values).map(|it| settings.$($field).+ = it),
            show: |settings| ($kind.show)(&settings.$($field).+),
        }),*]
    };
}

pub const KEYS: &[Key] = keys! {
    /// Where Kafka clients connect, or "off".
    "kafka.listen": ADDRESS => kafka_address,
    /// The host and port that clients are told to use, or "": those that each one reached.
    "kafka.advertise": ENDPOINT => kafka.advertise,
    /// Whether a client that may write to a topic makes it by asking for it.
    "kafka.auto_create_topics": SWITCH => kafka.auto_create_topics,
    /// How many partitions a topic gets when a Kafka client makes it and does not say.
    "kafka.default_partitions": PARTITIONS => kafka.default_partitions,
    /// The longest request.
    "kafka.max_request": SIZE => kafka.max_frame_bytes,
    /// For how many pairs of an idempotent producer and a partition resent batches are recognised.
    "kafka.max_producer_states": COUNT => kafka.max_producer_states,
    /// How long an empty group waits for more members after one has joined.
    "kafka.groups.initial_delay": TIME => kafka.groups.initial_delay,
    /// How long, at least, an idle group keeps its offsets.
    "kafka.groups.retention": TIME => kafka.groups.retention,
    /// The memory for groups, their members and their offsets.
    "kafka.groups.memory": SIZE => kafka.groups.memory_bytes,

    /// Where the HTTP API, OTLP, the metrics and the web page are, or "off".
    "http.listen": ADDRESS => http_address,
    /// The names, besides localhost and IP addresses, by which clients may reach it without TLS.
    "http.hosts": NAMES => http.hosts,

    /// Where syslog messages arrive, by UDP and TCP, or "off".
    "syslog.listen": ADDRESS => syslog_address,
    /// The topic that they go to.
    "syslog.topic": TOPIC => intake.syslog_topic,
    /// Whether other machines may send them. Syslog has no logins.
    "syslog.allow_anonymous": SWITCH => access.allow_anonymous_syslog,

    /// The longest HTTP body, as it is sent.
    "intake.max_body": SIZE => intake.max_body_bytes,
    /// The longest HTTP body, once it is inflated.
    "intake.max_inflated": SIZE => intake.max_inflated_bytes,
    /// How many partitions a topic gets when HTTP, OTLP or syslog makes it.
    "intake.partitions": PARTITIONS => intake.partitions,
    /// The topic for OTLP requests that name none.
    "intake.otlp_topic": TOPIC => intake.otlp_topic,
    /// For records' times that name no zone: "system", or a name such as "Europe/Paris".
    "intake.time_zone": TIME_ZONE => intake.time_zone,

    /// Whether addresses other than loopback may be served without a login.
    "allow_anonymous": SWITCH => access.allow_anonymous,
    /// A PEM file with the certificate and its chain. With it, Kafka and HTTP take only TLS.
    "tls.certificate": PATH => tls_certificate,
    /// A PEM file with the private key. Relative paths start here.
    "tls.key": PATH => tls_key,

    /// The most connections to each address.
    "max_connections": COUNT => access.max_connections,
    /// The most partitions of all topics together.
    "max_partitions": COUNT => max_partitions,
    /// The memory for requests and answers in flight.
    "request_memory": SIZE => access.memory_bytes,

    /// Bytes a second for each topic, written and read apart. For one: serve.quota.topics.NAME.bytes.
    "quota.topic.bytes": BYTE_RATE => access.quotas.each_topic.bytes_per_second,
    /// Requests a second for each topic.
    "quota.topic.requests": RATE => access.quotas.each_topic.requests_per_second,
    /// Bytes a second for each user, written and read apart. For one: serve.quota.users.NAME.bytes.
    "quota.user.bytes": BYTE_RATE => access.quotas.each_user.bytes_per_second,
    /// Requests a second for each user.
    "quota.user.requests": RATE => access.quotas.each_user.requests_per_second,

    /// The memory for indexing, merging and caching.
    "search.memory": SIZE => search.memory_bytes,
    /// How many threads index at once. Default: one for each core, at most 4.
    "search.threads": COUNT => search.threads,
    /// How long a search may take.
    "search.timeout": TIME => search.timeout,
    /// How many searches run at once.
    "search.max_searches": COUNT => search.max_searches,

    /// The least that is logged: "error", "warn", "info", "debug" or "trace".
    "log.level": LOG_LEVEL => log_level,
    /// "text", "json", or "auto": text on a terminal, and JSON elsewhere.
    "log.format": LOG_FORMAT => log_format,
    /// How long a stop waits for requests and commands that are under way.
    "stop_timeout": TIME => stop_timeout,
};
