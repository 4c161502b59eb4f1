//! Cuts the power at every IO boundary of a short workload, with every choice of lost disks.

use itertools::{Itertools, iproduct};
use stripelog_disk::{Disk, Tier};

use super::{catching_panics, life::Stage};
use crate::{Fault, Plan, Spell, World, model::Violation, trigger::Trigger};

/// What an exhaustive run covered.
#[derive(Clone, Copy, Debug, Default)]
pub struct Exhausted {
    /// The IO boundaries at which the power was cut.
    pub boundaries: u64,
    /// The recoveries that were checked.
    pub recoveries: u64,
}

/// Runs `steps` pieces of a [calm](Plan::calm) plan's work, from opening to closing, and cuts the
/// power at each of `boundaries` until the workload ends first. After each cut it checks a recovery
/// for every choice of m lost disks in each tier.
pub fn exhaust(
    plan: &Plan,
    steps: u64,
    boundaries: impl Iterator<Item = u64>,
) -> Result<Exhausted, String> {
    let mut exhausted = Exhausted::default();
    for boundary in boundaries {
        let checked = catching_panics(|| cut_at(plan, steps, boundary));
        match checked
            .map_err(|violation| format!("after a cut at boundary {boundary}: {violation}"))?
        {
            Some(recoveries) => exhausted.recoveries += recoveries,
            None => break,
        }
        exhausted.boundaries += 1;
    }
    Ok(exhausted)
}

/// The number of recoveries, or `None` if the workload ends before `boundary`.
fn cut_at(plan: &Plan, steps: u64, boundary: u64) -> Result<Option<u64>, Violation> {
    let stage = Stage::new(World::new(plan.seed), plan)?;
    let has_ended = stage.live(
        |_| Trigger::After(boundary),
        async move |life, opened| {
            let clients = life.begin(opened).await?.ok_or("a calm store is not fit for work")?;
            life.work(&clients, steps).await?;
            life.close(&clients).await
        },
    )?;
    if has_ended {
        return Ok(None);
    }
    let disks = &stage.machine.disks;
    let images: Vec<_> = disks.iter().map(|disk| disk.media().clone()).collect();
    let ledger = stage.shared.ledger.borrow().clone();
    let seen_starts = stage.shared.seen_starts.borrow().clone();
    let choices = |tier| {
        let disks = stage.machine.tier(tier);
        let count = plan.parity(tier).min(disks.len());
        disks.into_iter().combinations(count)
    };
    stage.needs_ample_memory.set(true);
    let mut recoveries = 0;
    for (ssds, hdds) in iproduct!(choices(Tier::Ssd), choices(Tier::Hdd)) {
        for (disk, image) in disks.iter().zip(&images) {
            disk.heal();
            *disk.media() = image.clone();
        }
        stage.shared.ledger.replace(ledger.clone());
        stage.shared.seen_starts.replace(seen_starts.clone());
        let lost = [ssds, hdds].concat();
        lost.iter().for_each(|disk| disk.afflict(Spell::lasting(Fault::Vanish)));
        let audited = stage.live(
            |_| Trigger::Never,
            async |life, opened| {
                let store = opened.map_err(|error| format!("opening failed: {error}"))?;
                life.begin(Ok(store)).await.map(drop)
            },
        );
        audited.map_err(|why| {
            format!("without {}: {why}", lost.iter().map(|it| it.name()).join(", "))
        })?;
        recoveries += 1;
    }
    Ok(Some(recoveries))
}
