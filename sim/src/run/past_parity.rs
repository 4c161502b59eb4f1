//! The ending in which more is lost than the codes can rebuild.

use std::{cell::RefCell, rc::Rc, time::Duration};

use stripelog_disk::{Disk, Tier};
use stripelog_engine::Error;

use super::{endings::failed, life::Stage};
use crate::{
    Fault, Region, SimDisk, Spell, Tear,
    fault::Scene,
    model::{Action, Ledger, Survey, Violation, ensure},
    nemesis::choose_blocks,
    trigger::Trigger,
    workload::survey,
};

impl Stage {
    /// Past m losses there must be no wrong byte, and no loss without an error.
    pub fn check_loss_past_parity(&self) -> Result<(), Violation> {
        self.work_and_crash()?;
        // What is only in a cache could be read now, and be gone at the salvage.
        self.machine.cut_power(|| Tear::KeepAll);
        self.shared.world.count("machine", Scene::LossPastParity);
        self.needs_ample_memory.set(true);
        let rng = &mut self.shared.rng.borrow_mut().fork();
        let tiers = [&[Tier::Ssd][..], &[Tier::Hdd], &[Tier::Ssd, Tier::Hdd]][rng.usize(..3)];
        for &tier in tiers {
            let disks = self.present(tier);
            // Stale disks and lost writes on top of this could turn back time, which nothing shows.
            let has_lied =
                |disk: &Rc<SimDisk>| self.shared.nemesis.borrow().is_damaged(disk.name());
            let (vanish_percent, pattern) = (rng.u8(..60), rng.u64(..));
            for disk in &disks {
                if has_lied(disk) || rng.u8(..100) < vanish_percent {
                    disk.afflict(Spell::lasting(Fault::Vanish));
                } else if rng.u8(..5) > 0 {
                    // One pattern on many disks takes many shards of the same rows.
                    let pattern = &mut fastrand::Rng::with_seed(pattern);
                    choose_blocks(&self.machine, disk, pattern)
                        .into_iter()
                        .for_each(|block| disk.rot(block));
                }
            }
        }
        let spares_hdds = !tiers.contains(&Tier::Hdd);
        let (shared, witnessed) = (self.shared.clone(), self.last_intact_frame());
        let left = Rc::new(RefCell::new(None));
        let found = left.clone();
        self.live(
            |_| Trigger::Never,
            async move |_, opened| {
                let store = match opened {
                    Err(Error::CannotOpen(_)) if !spares_hdds => return Ok(()),
                    opened => opened.map_err(failed("opening"))?,
                };
                let survey = survey(&store).await?;
                let status = store.status().await.map_err(failed("status"))?;
                let ledger = shared.ledger.borrow().clone();
                ledger.check_bytes(&survey)?;
                let has_holes = survey.logs.iter().any(|log| !log.holes.is_empty())
                    || survey.blobs.values().any(Option::is_none);
                ensure!(
                    !(spares_hdds && has_holes),
                    "the HDDs alone did not hold their part: {:?}",
                    survey.loss
                );
                // Without its quorum, the store may have found only an old root.
                let is_reported = survey.keys.is_none() || status.is_provisional && !spares_hdds;
                if !is_reported && ledger.clone().reconcile(&survey).is_err() {
                    shared.world.count("audit", Scene::LastFramesTakenForTorn);
                    check_only_last_frames_lost(&ledger, &survey, witnessed)?;
                }
                found.replace(Some((survey, status.is_provisional)));
                Ok(())
            },
        )?;
        left.take()
            .map_or(Ok(()), |(survey, is_provisional)| self.check_salvage(survey, is_provisional))
    }

    /// When the last WAL block that can still be read was written.
    fn last_intact_frame(&self) -> Option<Duration> {
        let disks = [Tier::Ssd, Tier::Hdd].into_iter().flat_map(|tier| self.present(tier));
        let blocks = disks.flat_map(|disk| {
            let (tier, written) = (disk.tier(), disk.media().written());
            written
                .into_iter()
                .filter(move |&(block, _)| self.machine.region(tier, block) == Region::Ring)
        });
        blocks.filter_map(|(_, issued)| issued).max()
    }
}

/// The one limit of the promise: a frame may pass for torn only if no later one vouches for it.
fn check_only_last_frames_lost(
    ledger: &Ledger,
    survey: &Survey,
    witnessed: Option<Duration>,
) -> Result<(), Violation> {
    for (uid, log) in ledger.state().live_logs() {
        if ledger.open_actions().any(|action| matches!(action, Action::DeleteLog(it) if *it == uid))
        {
            continue;
        }
        let seen = survey.logs.iter().find(|seen| seen.info.name == log.name);
        let missing = log.after(seen.map(|seen| seen.info.end).unwrap_or_default());
        let is_vouched_for =
            |acknowledged: Option<Duration>| acknowledged.is_some() && acknowledged < witnessed;
        let lost = missing
            .iter()
            .find(|(_, entry)| is_vouched_for(entry.acknowledged.get()))
            .map(|it| it.0);
        ensure!(lost.is_none(), "{lost:?} of {} is gone without an error", log.name);
    }
    Ok(())
}
