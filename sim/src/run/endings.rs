//! The checks that end a run, once the faults have stopped.

use std::{cell::Cell, rc::Rc, time::Duration};

use stripelog_disk::{Disk, Host, Tier};
use stripelog_engine::{Error, Status, Store};

use super::life::Stage;
use crate::{
    Fault, SimDisk, Spell,
    fault::Scene,
    model::{Violation, ensure},
    nemesis::LONGEST_SPELL,
    plan::spread,
    trigger::Trigger,
    workload::{Clients, audit, survey},
};

/// A full chain of links in the smallest zones.
const MAX_CHECKPOINT_BANDS: u64 = 18;

pub(super) fn failed(what: &str) -> impl Fn(Error) -> Violation {
    move |error| format!("{what} failed after the faults stopped: {error}")
}

impl Stage {
    /// The faults stop under a running process, which must take writes again by itself. Says whether
    /// it could also check for leaks, if it `may_empty` the store: pins, holds and reservations leak
    /// only within a process.
    pub fn check_resumption(&self, may_empty: bool) -> Result<bool, Violation> {
        let (shared, allowed_bytes) = (self.shared.clone(), self.checkpoint_limit_bytes());
        let is_emptied = Rc::new(Cell::new(false));
        let emptied = is_emptied.clone();
        self.live(
            |_| Trigger::Never,
            async move |life, opened| {
                let clients = life.begin(opened).await?;
                if let Some(clients) = &clients {
                    life.work(clients, 24).await?;
                }
                shared.nemesis.borrow_mut().relent();
                shared.world.sleep(3 * LONGEST_SPELL).await;
                let is_excused = shared.nemesis.borrow().excuses_writes_for_good();
                let Some(clients) = clients.filter(|_| !is_excused) else { return Ok(()) };
                // A disk that lost its cache meanwhile says so at its next flush, and is then checked.
                let _ = clients.store.flush().await;
                shared.world.sleep(Duration::from_secs(30)).await;
                let status = clients.store.status().await.map_err(failed("status"))?;
                ensure!(status.is_writable, "writes did not resume: {:?}", status.problems);
                clients.store.flush().await.map_err(failed("a flush"))?;
                let is_settled = audit(&clients).await?;
                if is_settled {
                    check_expiry(&clients).await?;
                }
                if may_empty && is_settled {
                    shared.world.count("audit", Scene::LeakCheckInFaultedProcess);
                    emptied.set(true);
                    check_emptying(&clients, allowed_bytes).await?;
                }
                Ok(())
            },
        )?;
        Ok(is_emptied.get())
    }

    pub(super) fn checkpoint_limit_bytes(&self) -> u64 {
        let zones = self.machine.tier(Tier::Hdd).len() as u64 * MAX_CHECKPOINT_BANDS;
        zones * self.machine.layout.zone_bytes
    }

    /// Checks for leaks in a new process.
    pub fn check_for_leaks(&self) -> Result<(), Violation> {
        let allowed_bytes = self.checkpoint_limit_bytes();
        self.live(
            |_| Trigger::Never,
            async move |life, opened| {
                let Some(clients) = life.begin(opened).await? else { return Ok(()) };
                clients.shared.world.count("audit", Scene::LeakCheck);
                check_emptying(&clients, allowed_bytes).await?;
                life.close(&clients).await
            },
        )
        .map(drop)
    }

    /// Up to `count` disks of a tier that are still there, the damaged ones first, go for good.
    pub(super) fn remove_disks(&self, tier: Tier, count: usize) {
        let mut disks = self.present(tier);
        self.shared.rng.borrow_mut().shuffle(&mut disks);
        disks.sort_by_key(|disk| !self.shared.nemesis.borrow().is_damaged(disk.name()));
        disks.iter().take(count).for_each(|disk| disk.afflict(Spell::lasting(Fault::Vanish)));
    }

    pub(super) fn present(&self, tier: Tier) -> Vec<Rc<SimDisk>> {
        let mut disks = self.machine.tier(tier);
        disks.retain(|disk| !disk.afflictions().contains(&Fault::Vanish));
        disks
    }

    /// Works, and loses power at some point.
    pub(super) fn work_and_crash(&self) -> Result<(), Violation> {
        let crash_after = spread(&mut self.shared.rng.borrow_mut(), 200, 3000);
        let crash_after = crash_after * self.machine.disks.len() as u64 / 8;
        self.live(
            |_| Trigger::After(crash_after),
            async |life, opened| match life.begin(opened).await? {
                Some(clients) => life.work(&clients, 40).await,
                None => Ok(()),
            },
        )
        .map(drop)
    }

    /// What is written with disks down must survive the loss of m more in each tier.
    pub fn check_second_loss(&self) -> Result<(), Violation> {
        let (plan, world) = (&self.shared.plan, &self.shared.world);
        let spare_hdds = self.shared.nemesis.borrow().spare_hdds();
        let hdds = self.machine.tier(Tier::Hdd);
        if hdds.iter().filter(|disk| self.shared.nemesis.borrow().is_damaged(disk.name())).count()
            > spare_hdds
        {
            return self.check_for_leaks();
        }
        self.remove_disks(Tier::Hdd, spare_hdds);
        self.remove_disks(Tier::Ssd, plan.parity(Tier::Ssd));
        let (since, before) = (world.now(), self.shared.ledger.borrow().clone());
        self.work_and_crash()?;
        let shared = self.shared.clone();
        let is_promised = move |acknowledged: Option<Duration>| acknowledged > Some(since);
        let state = shared.ledger.borrow().state().clone();
        let acknowledged = state.clone();
        let mut entries = acknowledged.logs.values().flat_map(|log| &log.entries);
        if !entries.any(|(_, entry)| is_promised(entry.acknowledged.get())) {
            return Ok(());
        }

        world.count("machine", Scene::SecondLoss);
        self.needs_ample_memory.set(true);
        [Tier::Ssd, Tier::Hdd]
            .into_iter()
            .for_each(|tier| self.remove_disks(tier, plan.parity(tier)));
        self.live(
            |_| Trigger::Never,
            async move |_, opened| {
                let survey = survey(&opened.map_err(failed("opening"))?).await?;
                ensure!(survey.keys.is_some(), "the WAL was lost: {:?}", survey.loss);
                let mut ledger = shared.ledger.borrow().clone();
                ledger.reconcile(&survey)?;
                for name in
                    survey.blobs.iter().filter(|(_, bytes)| bytes.is_none()).map(|(name, _)| name)
                {
                    // Of an unreadable blob, nothing tells whether an unanswered commit replaced it.
                    let older = before.state().blobs.version(name) + before.open_actions().count();
                    ensure!(
                        state.blobs.version(name) <= older,
                        "blob {name} did not survive m more losses"
                    );
                }
                for (_, log) in ledger.state().live_logs() {
                    let seen = survey.logs.iter().filter(|seen| seen.info.name == log.name);
                    for hole in seen.flat_map(|seen| &seen.holes) {
                        let mut lost =
                            log.after(hole.start).iter().take_while(|(at, _)| *at < hole.end);
                        let is_broken =
                            lost.any(|(_, entry)| is_promised(entry.acknowledged.get()));
                        ensure!(
                            !is_broken,
                            "{hole:?} of {} did not survive m more losses",
                            log.name
                        );
                    }
                }
                Ok(())
            },
        )
        .map(drop)
    }
}

/// After a rest longer than any retention, the logs with an age limit must have emptied themselves.
async fn check_expiry(clients: &Clients) -> Result<(), Violation> {
    let logs = clients.store.logs().await.map_err(failed("listing"))?;
    for log in logs.iter().filter(|log| log.retention.age.is_some()) {
        clients.shared.world.count("audit", Scene::RetentionCheck);
        ensure!(log.start == log.end, "{log:?} has not expired");
    }
    Ok(())
}

/// Deleting everything must give back all space, and make room for writes.
pub(super) async fn check_emptying(clients: &Clients, allowed_bytes: u64) -> Result<(), Violation> {
    let store = &clients.store;
    delete_everything(store).await.map_err(failed("deleting"))?;
    // Readers let go of their blobs meanwhile.
    clients.shared.world.sleep(LONGEST_SPELL).await;
    store.flush().await.map_err(failed("a flush"))?;
    let Status { used_bytes, checkpoint_bytes, metadata_bytes, .. } =
        store.status().await.map_err(failed("status"))?;
    let is_empty = used_bytes == checkpoint_bytes
        && used_bytes <= allowed_bytes
        && metadata_bytes <= MAX_CHECKPOINT_BANDS * 256;
    ensure!(
        is_empty,
        "an empty store uses {used_bytes} bytes, {checkpoint_bytes} of them for its checkpoint, and {metadata_bytes} of memory"
    );
    let log = store.log("last").await.map_err(failed("making a log"))?;
    log.append("still works").await.map(drop).map_err(failed("an append"))
}

async fn delete_everything(store: &Store) -> Result<(), Error> {
    for log in store.logs().await? {
        store.open_log(&log.name).await?.delete().await?;
    }
    for blob in store.blobs("").await? {
        store.delete_blob(&blob.name).await?;
    }
    for (key, _) in store.keys("").await? {
        store.delete_key(key).await?;
    }
    store.flush().await
}
