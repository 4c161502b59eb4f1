//! Reads all of a quiet store, and settles the ledger by it.

use stripelog_engine::{DiskState, Offset, Store, Tier};

use super::{Clients, draw};
use crate::{
    fault::Scene,
    model::{Survey, Violation, ensure},
};

/// Surveys a store, and checks what must hold whatever was lost.
pub(crate) async fn survey(store: &Store) -> Result<Survey, Violation> {
    let survey = Survey::take(store).await.map_err(|error| format!("a read failed: {error}"))?;
    survey.check_alone()?;
    Ok(survey)
}

/// Says whether the ledger is settled. It is not if an outage kept something from being read, or
/// if the store is provisional.
pub(crate) async fn audit(clients: &Clients) -> Result<bool, Violation> {
    let shared = &clients.shared;
    let status = clients.store.status().await.map_err(|error| error.to_string())?;
    let seen_starts = shared.seen_starts.borrow().clone();
    let survey = survey(&clients.store).await?;
    let (excuses_reads, excuses_writes) = {
        let nemesis = shared.nemesis.borrow();
        (nemesis.excuses_reads(), nemesis.excuses_writes())
    };
    ensure!(survey.loss.is_none() || excuses_reads, "within m faults: {:?}", survey.loss);
    ensure!(!status.is_provisional || excuses_writes, "opened read-only: {:?}", status.problems);
    let absent = status
        .disks
        .iter()
        .filter(|it| it.tier == Tier::Hdd && it.state == DiskState::Missing && it.used_bytes > 0)
        .count();
    ensure!(
        status.is_provisional || absent <= status.data_code.parity(),
        "it goes on without {absent} HDDs, which could go on without it"
    );
    if status.is_provisional && excuses_reads {
        shared.ledger.borrow().check_bytes(&survey)?;
        return Ok(false);
    }
    if status.is_provisional || survey.loss.is_some() {
        shared.ledger.borrow().clone().reconcile(&survey)?;
        return Ok(false);
    }

    check_undamaged_disks(clients).await?;
    let (kept, lost) = shared.ledger.borrow_mut().reconcile(&survey)?;
    (0..kept).for_each(|_| shared.world.count("audit", Scene::UnacknowledgedCommitKept));
    (0..lost).for_each(|_| shared.world.count("audit", Scene::UnacknowledgedCommitLost));
    let state = shared.ledger.borrow().state().clone();
    for (uid, log) in state.live_logs() {
        let seen = survey.logs.iter().find(|seen| seen.info.name == log.name).expect("compared");
        clients.handles.borrow_mut().insert(uid, seen.handle.clone());
        let was = seen_starts.get(&uid).copied().unwrap_or_default();
        ensure!(
            seen.info.start >= was,
            "{} was seen trimmed to {was}, and is {:?}",
            log.name,
            seen.info
        );
        shared.see_start(uid, seen.info.start);
        if log.may_expire() {
            continue;
        }
        let time = draw::times(&mut shared.rng.borrow_mut()).max;
        let by_scan = seen.entries.iter().find(|entry| entry.times.max >= time);
        let by_scan: Option<Offset> = by_scan.map(|entry| entry.offset.max(log.start));
        match seen.handle.seek_time(time).await {
            Ok(found) => ensure!(
                found == by_scan,
                "{time:?} in {} is at {by_scan:?}, not {found:?}",
                log.name
            ),
            Err(error) => {
                ensure!(shared.nemesis.borrow().excuses_reads(), "a seek failed: {error}")
            }
        }
    }
    Ok(true)
}

/// A shard that is wrong on a disk that nothing has harmed is a loss that the engine made itself,
/// even if parity covers it up.
async fn check_undamaged_disks(clients: &Clients) -> Result<(), Violation> {
    let status = clients.store.status().await.map_err(|error| error.to_string())?;
    for disk in status.disks.iter().filter(|disk| disk.counters.bad_blocks > 0) {
        let name = disk.name.as_deref().unwrap_or_default();
        ensure!(
            clients.shared.nemesis.borrow().is_damaged(name),
            "{name} has bad blocks, and no fault explains them"
        );
    }
    Ok(())
}
