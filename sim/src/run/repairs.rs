//! The endings in which an operator repairs the store.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use stripelog_disk::{Disk, Tier};
use stripelog_engine::{Amendment, DiskChange, DiskState, Error, Health, Status};

use super::{
    endings::{check_emptying, failed},
    life::Stage,
};
use crate::{
    Tear,
    fault::Scene,
    model::{Survey, Violation, ensure},
    trigger::Trigger,
    workload::{Clients, survey},
};

impl Stage {
    /// Half the time, a first try is cut short by a power cut.
    fn amend(&self, amendment: Amendment) -> Result<(), Error> {
        let (machine, rng) = (&self.machine, &mut self.shared.rng.borrow_mut().fork());
        let cut_at = machine.world.io_boundaries() + rng.u64(..60 * machine.disks.len() as u64);
        let is_cut = || machine.world.io_boundaries() > cut_at;
        let first = rng.bool().then(|| machine.run_until(machine.amend(amendment.clone()), is_cut));
        machine.cut_power(|| Tear::Sectors);
        first.flatten().unwrap_or_else(|| machine.block_on(machine.amend(amendment)))
    }

    /// Replacements for the missing disks: those that have lost their labels are used again.
    fn replacements(&self, status: &Status) -> Vec<DiskChange> {
        let is_unused =
            |name: &str| status.disks.iter().all(|disk| disk.name.as_deref() != Some(name));
        let in_tier = |tier| {
            let missing = status
                .disks
                .iter()
                .filter(move |it| it.tier == tier && it.state == DiskState::Missing);
            let unused = self.present(tier).into_iter().filter(|disk| is_unused(disk.name()));
            missing
                .zip(unused)
                .map(|(old, new)| DiskChange::Replace { old: old.id, name: new.name().to_owned() })
        };
        [Tier::Ssd, Tier::Hdd].into_iter().flat_map(in_tier).collect()
    }

    fn look(&self) -> Result<Status, Violation> {
        let seen = Rc::new(RefCell::new(None));
        let slot = seen.clone();
        self.live(
            |_| Trigger::Never,
            async move |_, opened| {
                let status = opened.map_err(failed("opening"))?.status().await;
                slot.replace(Some(status.map_err(failed("status"))?));
                Ok(())
            },
        )?;
        Ok(seen.take().expect("the script ran to its end"))
    }

    /// Once replacements and a scrub have made the store healthy, it must survive m losses afresh.
    pub fn check_renewal(&self) -> Result<(), Violation> {
        self.needs_ample_memory.set(true);
        let status = self.look()?;
        let mut changes = self.replacements(&status);
        for change in changes.extract_if(.., |_| status.is_provisional) {
            match self.amend(Amendment::Disks(change)) {
                Ok(()) => {}
                // A bad sector can stop that.
                Err(Error::DiskChange(_) | Error::Unwritable(_)) => return Ok(()),
                Err(error) => return Err(failed("amending")(error)),
            }
        }
        let is_renewed = Rc::new(Cell::new(false));
        let renewed = is_renewed.clone();
        self.live(
            |_| Trigger::Never,
            async move |life, opened| {
                let Some(clients) = life.begin(opened).await? else { return Ok(()) };
                let repair = async {
                    for change in changes {
                        clients.store.change_disks(change).await?;
                    }
                    clients.store.rebuild().await?;
                    let mut scrubbed = clients.store.scrub().await?;
                    if scrubbed.was_resumed {
                        // Its first part ran while faults still struck.
                        scrubbed = clients.store.scrub().await?;
                    }
                    let lost = scrubbed.lost;
                    Ok((lost, clients.store.status().await?))
                };
                let (lost, status) = match repair.await {
                    Err(error) => return clients.shared.judge_refusal(Some(&error), true),
                    Ok(outcome) => outcome,
                };
                ensure!(lost.is_empty(), "within m faults, {lost:?} is lost");
                renewed.set(status.health == Health::Ok);
                life.close(&clients).await
            },
        )?;
        if !is_renewed.get() {
            return Ok(());
        }
        self.shared.world.count("machine", Scene::Renewal);
        let mut hdds = self.present(Tier::Hdd);
        self.shared.rng.borrow_mut().shuffle(&mut hdds);
        // The disks that were damaged must now do their part.
        hdds.sort_by_key(|disk| self.shared.nemesis.borrow().is_damaged(disk.name()));
        let lost = &hdds[..self.shared.plan.parity(Tier::Hdd)];
        lost.iter().for_each(|disk| disk.afflict(crate::Spell::lasting(crate::Fault::Vanish)));
        let shared = self.shared.clone();
        self.live(
            |_| Trigger::Never,
            async move |_, opened| {
                let survey = survey(&opened.map_err(failed("opening"))?).await?;
                ensure!(survey.loss.is_none(), "after repair and m losses: {:?}", survey.loss);
                shared.ledger.borrow().clone().reconcile(&survey).map(drop)
            },
        )
        .map(drop)
    }

    /// A salvage must keep all that could be read `before`, reuse no offset, and leave a sound store.
    pub(super) fn check_salvage(
        &self,
        before: Survey,
        is_provisional: bool,
    ) -> Result<(), Violation> {
        if is_provisional {
            match self.amend(Amendment::Salvage) {
                Err(Error::CannotOpen(_) | Error::Unwritable(_)) => return Ok(()),
                amended => amended.map_err(failed("a salvage"))?,
            }
        }
        let (shared, allowed_bytes) = (self.shared.clone(), self.checkpoint_limit_bytes());
        self.live(
            |_| Trigger::Never,
            async move |_, opened| {
                // Rot may have left just one root, or a checkpoint that a torn repair finishes off.
                let Ok(store) = opened else { return Ok(()) };
                match store.give_up_losses().await {
                    // Too few disks are left, or too little room.
                    Err(Error::Unwritable(_)) => return Ok(()),
                    given_up => drop(given_up.map_err(failed("giving up losses"))?),
                }
                // The scrub finds rot that no read has met.
                while store.scrub().await.map_err(failed("a scrub"))?.was_resumed {}
                if store.give_up_losses().await.is_err() {
                    return Ok(());
                }
                shared.world.count("audit", Scene::Salvage);
                let (after, ledger) = (survey(&store).await?, shared.ledger.borrow().clone());
                ledger.check_bytes(&after)?;
                for (old, new) in before
                    .logs
                    .iter()
                    .zip(&after.logs)
                    .filter(|_| before.logs.len() == after.logs.len())
                {
                    ensure!(
                        new.holes.is_empty(),
                        "{:?} of {} is still lost",
                        new.holes,
                        new.info.name
                    );
                    let gone = old
                        .entries
                        .iter()
                        .find(|it| it.end() > new.info.start && !new.entries.contains(it));
                    ensure!(gone.is_none(), "a salvage gave up {gone:?} of {}", new.info.name);
                    let issued = ledger.hoped_for().logs.values().map(|log| log.end).max();
                    let is_clear = before.keys.is_some() || Some(new.info.end) > issued;
                    ensure!(is_clear, "{:?} would use offsets again", new.info);
                }
                let clients =
                    Clients { shared, store, memory_bytes: 0, handles: RefCell::default() };
                check_emptying(&clients, allowed_bytes).await
            },
        )
        .map(drop)
    }
}
