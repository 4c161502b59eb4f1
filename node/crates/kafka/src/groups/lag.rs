//! The metrics of groups, worked out at each scrape.

use std::{fmt, sync::Arc};

use parking_lot::Mutex;
use prometheus_client::{collector::Collector, encoding::DescriptorEncoder, metrics::MetricType};

use super::{
    offsets::{Entry, Offsets},
    table::Table,
};

pub struct Lag {
    pub table: Arc<Mutex<Table>>,
    pub offsets: Offsets,
}

/// The records that are still to be read. Those that were trimmed never will be.
fn lag(entry: &Entry) -> Option<i64> {
    let held = entry.partition.watch.offsets().ok()?;
    let next = u64::try_from(entry.committed.offset).ok()?.max(held.start.0);
    held.end.0.saturating_sub(next).try_into().ok()
}

impl Collector for Lag {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let help = "Records of a partition at or after the offset that a group has committed";
        let mut lags = encoder.encode_descriptor("consumer_lag", help, None, MetricType::Gauge)?;
        self.offsets.look(|ledger| {
            for group in ledger.groups() {
                for ((topic, partition), entry) in ledger.of(group) {
                    let Some(lag) = lag(entry) else { continue };
                    let partition = partition.to_string();
                    let labels = [("group", group), ("topic", topic), ("partition", &partition)];
                    lags.encode_family(&labels)?.encode_gauge(&lag)?;
                }
            }
            Ok(())
        })?;

        let help = "Members of a consumer group";
        let mut sizes =
            encoder.encode_descriptor("group_members", help, None, MetricType::Gauge)?;
        self.table.lock().iter().try_for_each(|(id, group)| {
            sizes.encode_family(&[("group", id)])?.encode_gauge(&(group.size() as i64))
        })
    }
}

impl fmt::Debug for Lag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lag").finish_non_exhaustive()
    }
}
