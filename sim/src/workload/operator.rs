//! Asks for upkeep and changes disks, beside the other clients.

use std::rc::Rc;

use fastrand::Rng;
use stripelog_engine::{DiskChange, DiskState, Error, Result};

use super::Clients;
use crate::{
    Work,
    model::{Violation, ensure},
};

pub(super) async fn operate(
    clients: Rc<Clients>,
    work: Work,
    mut rng: Rng,
) -> Result<(), Violation> {
    let (store, shared) = (&clients.store, &clients.shared);
    shared.world.note("operator", work);
    let outcome = match work {
        Work::Tidy => store.tidy().await,
        Work::Rebuild => store.rebuild().await,
        Work::ChangeDisks => change_disks(&clients, &mut rng).await,
        _ => match store.scrub().await {
            Ok(scrubbed) => {
                let is_excused =
                    scrubbed.lost.is_empty() || shared.nemesis.borrow().excuses_reads();
                ensure!(is_excused, "within m faults, a scrub found {:?} lost", scrubbed.lost);
                Ok(())
            }
            Err(error) => Err(error),
        },
    };
    shared.judge_refusal(outcome.as_ref().err().filter(|it| !matches!(it, Error::Closed)), true)
}

async fn change_disks(clients: &Clients, rng: &mut Rng) -> Result<()> {
    let mut disks = clients.store.status().await?.disks;
    rng.shuffle(&mut disks);
    disks.sort_by_key(|disk| disk.state == DiskState::Ok);
    let spare = (rng.u8(..4) > 0).then(|| clients.shared.spares.borrow_mut().pop()).flatten();
    let change = match spare {
        Some((tier, name)) => match disks.iter().find(|disk| disk.tier == tier) {
            Some(old) if rng.u8(..3) > 0 => DiskChange::Replace { old: old.id, name },
            _ => DiskChange::Add { tier, name },
        },
        None => DiskChange::Remove(disks[0].id),
    };
    clients.shared.world.note("operator", format!("{change:?}"));
    clients.store.change_disks(change).await
}
