//! What the intake counts.

use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};

use crate::Taken;

type BySource = Family<[(&'static str, &'static str); 1], Counter>;

#[derive(Default)]
pub struct Metrics {
    records: BySource,
    unparsed: BySource,
    bytes: BySource,
    failures: BySource,
    pub syslog_dropped: Counter,
}

impl Metrics {
    pub fn count(&self, source: &'static str, taken: Option<&Taken>) {
        let Taken { records, unparsed, bytes, .. } = taken.copied().unwrap_or_default();
        let amounts = [
            (&self.records, records),
            (&self.unparsed, unparsed),
            (&self.bytes, bytes),
            (&self.failures, taken.is_none().into()),
        ];
        for (family, amount) in amounts {
            family.get_or_create(&[("source", source)]).inc_by(amount);
        }
    }

    pub fn register(&self, registry: &mut Registry) {
        let families = [
            ("intake_records", "Records stored", &self.records),
            (
                "intake_unparsed",
                "Records that did not parse, and were kept as text",
                &self.unparsed,
            ),
            ("intake_bytes", "Bytes stored, as they were sent but inflated", &self.bytes),
            ("intake_failures", "Bodies and groups of syslog messages not stored", &self.failures),
        ];
        for (name, help, family) in families {
            registry.register(name, help, family.clone());
        }
        let help = "Syslog messages that were read and given up";
        registry.register("intake_syslog_dropped", help, self.syslog_dropped.clone());
    }
}
