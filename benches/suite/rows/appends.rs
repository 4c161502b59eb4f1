//! Durable appends, against the peers.

use anyhow::Result;
use stripelog::bench::Workload;
use stripelog_benches::{
    fio::Direction,
    scratch::{self, Scratch, Shape},
};

use super::contenders::{RAFT, ROCKS, ROCKS_BLOBS, describe};
use crate::{
    findings::{Figures, Findings, Plotted, Target},
    race::{Entrant, Race, Results},
    settings::Settings,
};

/// The default holds the metadata of about 25,000 busy logs.
const MANY_LOGS_MEMORY_BYTES: usize = 1 << 30;

/// One ready-made batch, two so that preparing one overlaps with syncing the other, and a thread
/// for each record.
fn drives(workload: Workload) -> Vec<usize> {
    let mut writers = vec![1, workload.in_flight.min(2), workload.in_flight];
    writers.dedup();
    writers
}

/// Near 1, the device is the limit, and no tuning can help.
fn check_device(
    workload: Workload,
    results: &Results,
    [ours, fio]: [&Entrant; 2],
    findings: &mut Findings,
) {
    let written =
        results.figure(ours, |it| Some(it.speed() * (it.ssd_written()? + it.hdd_written()?)));
    let share = written.and_then(|written| Ok(written / results.speed(fio)?));
    let what = format!("{}: device bytes a second over fio's", describe(workload));
    findings.check(what, Target::None, share);
}

pub fn small(settings: &Settings, findings: &mut Findings) -> Result<()> {
    let (workload, mut race) = (settings.busy(), Race::new(settings));
    let ours = race.stripelog(Shape::DEFAULT, workload, "")?;
    let mut peer = |kind, copies| race.peer(kind, copies, workload, &drives(workload));
    let (raft, rocks) = (peer(RAFT, 3)?, [peer(ROCKS, 3)?, peer(ROCKS_BLOBS, 3)?]);
    let (lone_raft, lone_rocks) = (peer(RAFT, 1)?, [peer(ROCKS, 1)?, peer(ROCKS_BLOBS, 1)?]);
    let fio = race.fio_on_files(Direction::Write)?;
    let results = race.run(findings)?;
    for (rival, target, lead) in [
        ("raft-engine's three copies", Target::AtLeast(3.0), results.lead(&ours, [&raft])),
        ("RocksDB's three copies", Target::AtLeast(6.0), results.lead(&ours, &rocks)),
        ("raft-engine's one copy", Target::AtLeast(1.2), results.lead(&ours, [&lone_raft])),
        ("RocksDB's one copy", Target::None, results.lead(&ours, &lone_rocks)),
    ] {
        findings.check(format!("{}: speed over {rival}", describe(workload)), target, lead);
    }
    let what = format!("{}: CPU seconds a GB", describe(workload));
    findings.check(what, Target::AtMost(1.0), results.figure(&ours, Figures::cpu));
    check_device(workload, &results, [&ours, &fio], findings);
    findings.plotted = Some(Plotted::Speed);
    Ok(())
}

fn against_three_copies(
    workload: Workload,
    target: Target,
    settings: &Settings,
    findings: &mut Findings,
) -> Result<()> {
    let mut race = Race::new(settings);
    let ours = race.stripelog(Shape::DEFAULT, workload, "")?;
    let raft = race.peer(RAFT, 3, workload, &drives(workload))?;
    race.peer(ROCKS_BLOBS, 3, workload, &drives(workload))?.ok();
    let fio = race.fio_on_files(Direction::Write)?;
    let results = race.run(findings)?;
    let what = format!("{}: speed over raft-engine's three copies", describe(workload));
    findings.check(what, target, results.lead(&ours, [&raft]));
    check_device(workload, &results, [&ours, &fio], findings);
    Ok(())
}

pub fn medium(settings: &Settings, findings: &mut Findings) -> Result<()> {
    let workload = settings.workload(64 << 10, 64, 64);
    against_three_copies(workload, Target::AtLeast(2.0), settings, findings)
}

pub fn backlog(settings: &Settings, findings: &mut Findings) -> Result<()> {
    against_three_copies(settings.workload(1 << 20, 32, 8), Target::None, settings, findings)
}

pub fn writers(settings: &Settings, findings: &mut Findings) -> Result<()> {
    let workload = settings.workload(1 << 10, 64, 64);
    let folder = Scratch::new(&settings.dir, Shape::DEFAULT)?;
    let (store, mut race) = (folder.open()?, Race::new(settings));
    let turn = || scratch::append_from_threads(&store, workload);
    let ours = race.enter("Stripelog 4+2, 64 threads", turn)?;
    let mut peer = |kind, copies| race.peer(kind, copies, workload, &[workload.in_flight]);
    let rivals = [peer(RAFT, 1)?, peer(ROCKS, 1)?, peer(ROCKS_BLOBS, 1)?];
    peer(RAFT, 3)?.ok();
    let lead = race.run(findings)?.lead(&ours, &rivals);
    findings.check("64 threads: speed over the best peer's one copy", Target::AtLeast(2.0), lead);
    findings.plotted = Some(Plotted::Speed);
    Ok(())
}

pub fn latency(settings: &Settings, findings: &mut Findings) -> Result<()> {
    let (workload, mut race) = (settings.workload(256, 1, 1), Race::new(settings));
    let ours = race.stripelog(Shape::DEFAULT, workload, "")?;
    let raft = race.peer(RAFT, 3, workload, &[1])?;
    race.peer(ROCKS, 3, workload, &[1])?.ok();
    let ratio = race.run(findings)?.ratio(&ours, &raft, Figures::latency);
    let what = format!("{}: median latency over raft-engine's three copies", describe(workload));
    findings.check(what, Target::AtMost(1.2), ratio);
    Ok(())
}

pub fn logs(settings: &Settings, findings: &mut Findings) -> Result<()> {
    let folder = Scratch::new(&settings.dir, Shape::DEFAULT)?;
    let (store, mut race) =
        (&folder.open_with_memory(MANY_LOGS_MEMORY_BYTES)?, Race::new(settings));
    let mut enter = |logs| {
        let workload = Workload { logs, ..settings.busy() };
        let name = format!("Stripelog 4+2, 1 GiB of memory, {logs} logs");
        race.enter(name, move || scratch::append(store, workload))
    };
    let (few, many) = (enter(1000)?, enter(100_000)?);
    let share = race.run(findings)?.lead(&many, [&few]);
    findings.check("speed with 100,000 logs over that with 1,000", Target::AtLeast(0.8), share);
    Ok(())
}

pub fn untuned(settings: &Settings, findings: &mut Findings) -> Result<()> {
    let workload = settings.workload(settings.size, settings.in_flight.get(), settings.logs.get());
    let mut race = Race::new(settings);
    let shapes = [
        (settings.code.to_string(), Shape::of(settings.code)),
        ("2 SSDs and 12 HDDs".to_owned(), Shape { ssds: 2, hdds: 12, code: None }),
    ];
    let mut stores = Vec::new();
    for (name, shape) in shapes {
        let remark = format!(", {} SSDs and {} HDDs", shape.ssds, shape.hdds);
        stores.push((name, race.stripelog(shape, workload, &remark)?));
    }
    let raft = race.peer(RAFT, 3, workload, &drives(workload))?;
    let results = race.run(findings)?;
    for (name, ours) in stores {
        let mut check = |what, measured| {
            findings.check(
                format!("{}, {name}: {what}", describe(workload)),
                Target::None,
                measured,
            );
        };
        check("speed over raft-engine's three copies", results.lead(&ours, [&raft]));
        check("SSD bytes a byte", results.figure(&ours, Figures::ssd_written));
    }
    Ok(())
}
