//! Stripelog, the hybrid and raft-engine on throttled loop devices, each on six of either tier.

use anyhow::Result;
use stripelog::bench::Workload;
use stripelog_benches::{
    fio::Direction,
    hybrid::{self, Hybrid},
    peers::{Peer, raft},
    rig::{Limit, Rig},
    scratch::{self, HDD_BYTES, SSD_BYTES, Scratch},
};
use stripelog_engine::Wait;

use super::contenders::{NO_PEERS, counted, drive};
use crate::{
    findings::{Figures, Findings, Plotted, Target},
    race::{Entrant, Race, Results},
    settings::Settings,
};

const DISKS: usize = 6;
/// A batch for each group of three SSDs.
const RAFT_WRITERS: usize = DISKS / hybrid::COPIES;
/// Filling the buffer and the last flush must be a small part of a turn.
const TURNS_LONGER: u32 = 4;

// The rates are far below real disks', so that one disk can carry them all at once.
const SLOW_SSD: Limit = Limit { megabytes: 25, requests: 20_000 };
const FAST_SSD: Limit = Limit { megabytes: 75, requests: 20_000 };
const SLOW_HDD: Limit = Limit { megabytes: 20, requests: 250 };
const FAST_HDD: Limit = Limit { megabytes: 60, requests: 250 };

struct Outcome {
    results: Results,
    ours: Entrant,
    hybrid: Entrant,
    raft: Entrant,
    /// The part of the HDDs' bytes that is not parity.
    data_share: f64,
}

pub fn hdd_bound(settings: &Settings, findings: &mut Findings) -> Result<()> {
    let outcome = race(settings, findings, [FAST_SSD, SLOW_HDD], false)?;
    let outcome = outcome.as_ref().map_err(String::clone);
    let limit = |it: &Outcome| summed(SLOW_HDD) * it.data_share;
    let share = outcome.clone().and_then(|it| Ok(it.results.speed(&it.ours)? / limit(it)));
    findings.check("HDD-bound: speed over the HDDs' times k/(k+m)", Target::AtLeast(0.9), share);
    let lead = outcome.and_then(|it| it.results.lead(&it.ours, [&it.hybrid]));
    findings.check("HDD-bound: speed over the hybrid's", Target::None, lead);
    Ok(())
}

pub fn ssd_bound(settings: &Settings, findings: &mut Findings) -> Result<()> {
    let outcome = race(settings, findings, [SLOW_SSD, FAST_HDD], true)?;
    let mut check = |what, target, figure: fn(&Outcome) -> _| {
        let measured = outcome.as_ref().map_err(String::clone).and_then(figure);
        findings.check(format!("SSD-bound: {what}"), target, measured);
    };
    check("speed over the hybrid's", Target::AtLeast(1.9), |it| {
        it.results.lead(&it.ours, [&it.hybrid])
    });
    check("speed over raft-engine's three copies", Target::None, |it| {
        it.results.lead(&it.ours, [&it.raft])
    });
    check("SSD bytes a byte, by the kernel's count", Target::AtMost(1.53), |it| {
        it.results.figure(&it.ours, Figures::ssd_written)
    });
    Ok(())
}

/// In MB/s.
fn summed(limit: Limit) -> f64 {
    (limit.megabytes * DISKS as u64) as f64
}

/// raft-engine writes nothing to HDDs, so it takes part only where the SSDs are the bottleneck.
fn race(
    settings: &Settings,
    findings: &mut Findings,
    [ssd, hdd]: [Limit; 2],
    is_ssd_bound: bool,
) -> Result<Result<Outcome, String>> {
    if let Some(obstacle) = Rig::obstacle() {
        return Ok(Err(obstacle));
    }
    findings.title += &format!(
        " ({DISKS} SSDs of {} MB/s, {DISKS} HDDs of {} MB/s)",
        ssd.megabytes, hdd.megabytes
    );
    let workload = Workload { duration: settings.turn * TURNS_LONGER, ..settings.busy() };
    let mut rig = Rig::new(&settings.dir)?;
    let mut disks = |hdd_bytes| {
        anyhow::Ok((rig.add(DISKS, SSD_BYTES, SSD_BYTES)?, rig.add(DISKS, hdd_bytes, 0)?))
    };
    let ((ssds, hdds), (their_ssds, their_hdds)) = (disks(HDD_BYTES)?, disks(hybrid::HDD_BYTES)?);
    let raft_disks = if is_ssd_bound && !settings.no_peers { DISKS } else { 0 };
    let [raft_ssds, mounts] = rig.add_mounted(raft_disks, 2 * raft::PREFILLED_BYTES)?;

    // Formatting and prefilling come before the limits.
    let folder = Scratch::on_devices(&settings.dir, &ssds, &hdds)?;
    let (store, hybrid) = (folder.open()?, Hybrid::new(&their_ssds, &their_hdds)?);
    let raft = Peer::new(raft::open, &mounts, hybrid::COPIES)?;
    rig.throttle(&[&ssds[..], &their_ssds, &raft_ssds].concat(), ssd)?;
    rig.throttle(&[&hdds[..], &their_hdds].concat(), hdd)?;

    let (mut race, code) = (Race::new(settings), store.status().wait()?.data_code);
    let ours = race.enter_warm(format!("Stripelog {code}"), || {
        counted(&ssds, &hdds, || scratch::append(&store, workload))
    });
    let hybrid = match settings.no_peers {
        true => race.skip("the hybrid", NO_PEERS),
        false => race
            .enter_warm("hybrid", || counted(&their_ssds, &their_hdds, || hybrid.append(workload))),
    };
    let raft = match raft_disks {
        0 => Err(NO_PEERS.to_owned()),
        _ => race.enter_warm(
            format!("raft-engine x3, {}, no HDDs", drive(workload, RAFT_WRITERS)),
            || counted(&raft_ssds, &[], || raft.append(workload, RAFT_WRITERS)),
        ),
    };
    // The hybrid keeps nothing between turns, so fio may write over its disks.
    let (tier, disks, limit) =
        if is_ssd_bound { ("SSDs", &their_ssds, ssd) } else { ("HDDs", &their_hdds, hdd) };
    let name = format!("fio on the {tier} (device bytes)");
    let fio = race.fio(&name, Direction::Write, || Ok((disks.clone(), ())))?;

    let results = race.run(findings)?;
    let what = format!("calibration: fio's speed over the limit of the {tier}");
    let share = results.speed(&fio).map(|speed| speed / summed(limit));
    findings.check(what, Target::Between(0.9, 1.1), share);
    findings.plotted = Some(Plotted::Speed);
    let data_share = code.data() as f64 / code.shards() as f64;
    Ok(Ok(Outcome { results, ours, hybrid, raft, data_share }))
}
