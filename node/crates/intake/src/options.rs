//! What an operator can choose.

use jiff::tz::TimeZone;

/// The limits and defaults of an [`Intake`](crate::Intake).
#[derive(Clone, Debug)]
pub struct IntakeOptions {
    /// A body as it is sent. Default 64 MiB.
    pub max_body_bytes: usize,
    /// A body once it is inflated, and the records of an OTLP request as JSON. Default 64 MiB.
    pub max_inflated_bytes: usize,
    /// For a topic that is made by writing to it. Default 1.
    pub partitions: u32,
    /// For OTLP requests that name no topic. Default `otlp`.
    pub otlp_topic: String,
    /// The only topic that syslog's senders can write to. Default `syslog`.
    pub syslog_topic: String,
    /// For times that name no zone. Default `None`, which is the system's.
    pub time_zone: Option<TimeZone>,
}

impl Default for IntakeOptions {
    fn default() -> Self {
        Self {
            max_body_bytes: 64 << 20,
            max_inflated_bytes: 64 << 20,
            partitions: 1,
            otlp_topic: "otlp".to_owned(),
            syslog_topic: "syslog".to_owned(),
            time_zone: None,
        }
    }
}
