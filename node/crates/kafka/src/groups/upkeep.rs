//! What groups do with no request: time out members, follow the topics, and forget the idle.

use std::{sync::Arc, time::Duration};

use kafka_protocol::ResponseError;
use parking_lot::Mutex;
use tokio::time::sleep;

use super::{
    clock::Now,
    offsets::{Ledger, Offsets},
    table::Table,
};

const TICK: Duration = Duration::from_millis(100);
const BETWEEN_REFRESHES: Duration = Duration::from_secs(1);
const BETWEEN_EXPIRIES: Duration = Duration::from_secs(60);
/// How long a group with neither members nor offsets is still listed.
const LINGER_S: u64 = 10 * 60;

pub async fn run(table: Arc<Mutex<Table>>, offsets: Offsets, retention: Duration) {
    let time_out = async {
        loop {
            sleep(TICK).await;
            table.lock().tick(Now::read());
        }
    };
    let follow_topics = async {
        loop {
            sleep(BETWEEN_REFRESHES).await;
            // If it fails, clients that fetch offsets are told.
            let _ = offsets.refresh().await;
        }
    };
    let forget = async {
        loop {
            sleep(BETWEEN_EXPIRIES).await;
            expire(&table, &offsets, retention, Now::read()).await;
        }
    };
    tokio::join!(time_out, follow_topics, forget);
}

/// Deletes the groups that have been idle for too long. What fails is tried again the next time.
///
/// Offsets go only when their room is needed: after an import or a leap of the clock, those of live
/// consumers look old too.
pub async fn expire(table: &Mutex<Table>, offsets: &Offsets, retention: Duration, now: Now) {
    let idle_s = |since_s: u64| now.unix_s.saturating_sub(since_s);
    let has_expired = |ledger: &Ledger, id: &str| {
        let committed_s = ledger.of(id).map(|(_, it)| it.committed.committed_s).max();
        let active_s = table.lock().active_s(id, now).max(committed_s.unwrap_or(0));
        idle_s(active_s) > retention.as_secs()
    };
    let expired: Vec<String> = offsets.look(|ledger| {
        ledger.groups().filter(|id| has_expired(ledger, id)).map(str::to_owned).collect()
    });
    for id in expired.into_iter().take_while(|_| offsets.are_crowded()) {
        let still_expired = |ledger: &Ledger| match has_expired(ledger, &id) {
            true => Ok(ledger.places(&id)),
            false => Err(ResponseError::NonEmptyGroup),
        };
        if offsets.delete(&id, still_expired).await.is_ok() {
            tracing::info!(group = id, "the offsets of an idle group have expired");
        }
    }

    let removals: Vec<_> = offsets.look(|ledger| {
        let mut table = table.lock();
        let ids = table.iter().map(|(id, _)| id);
        let ids = ids.filter(|id| idle_s(table.active_s(id, now)) > LINGER_S);
        // Its offsets are all that an empty group needs, and it must not keep members out of others.
        let ids = ids.filter(|id| table.is_crowded() || !ledger.has(id));
        let ids: Vec<String> = ids.map(str::to_owned).collect();
        ids.iter().filter_map(|id| table.remove(id)).collect()
    });
    futures_util::future::join_all(removals).await;
}
