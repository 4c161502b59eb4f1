//! Write amplification on the SSDs, against the usual hybrid design.

use anyhow::Result;
use stripelog::bench::Workload;
use stripelog_benches::{
    data::noise,
    device::make_files,
    hybrid::{self, Hybrid},
    scratch::{self, Scratch, Shape},
};
use tempfile::TempDir;

use super::contenders::describe;
use crate::{
    findings::{Figures, Findings, Plotted, Target},
    race::Race,
    settings::Settings,
};

/// Lengths of records, and how many are in flight.
const LOADS: [(usize, usize); 8] = [
    (256, 1),
    (4 << 10, 1),
    (64 << 10, 1),
    (1 << 10, 4),
    (256, 64),
    (1 << 10, 64),
    (1 << 10, 1024),
    (8 << 20, 1),
];

pub fn wear(settings: &Settings, findings: &mut Findings) -> Result<()> {
    findings.plotted = Some(Plotted::SsdWritten);
    busy(settings, findings)?;
    against_hybrid(settings, findings)
}

fn busy(settings: &Settings, findings: &mut Findings) -> Result<()> {
    for (code, most) in [("4+2", 1.53), ("8+2", 1.28)] {
        let mut race = Race::new(settings);
        let ours = race.stripelog(Shape::of(code.parse()?), settings.busy(), ", busy")?;
        let written = race.run(findings)?.figure(&ours, Figures::ssd_written);
        findings.check(format!("SSD bytes a byte, busy, {code}"), Target::AtMost(most), written);
    }
    Ok(())
}

fn against_hybrid(settings: &Settings, findings: &mut Findings) -> Result<()> {
    let (folder, files) =
        (Scratch::new(&settings.dir, Shape::DEFAULT)?, TempDir::new_in(&settings.dir)?);
    let make = |name, count, bytes, written_bytes| {
        make_files(&files.path().join(name), count, bytes, written_bytes, &noise(4096))
    };
    // With only one journal its batches are longest, and it pads least.
    let ssds = make("ssd", hybrid::COPIES, hybrid::RING_BYTES, hybrid::RING_BYTES)?;
    let hdds = make("hdd", Shape::DEFAULT.hdds, hybrid::HDD_BYTES, 0)?;
    let (store, hybrid) = (&folder.open()?, &Hybrid::new(&ssds, &hdds)?);

    let mut race = Race::new(settings);
    let pairs = LOADS.map(|(record_bytes, in_flight)| {
        // Counts of bytes settle far sooner than times do.
        let duration = settings.turn / 6;
        let workload = Workload { record_bytes, in_flight, logs: in_flight.min(1000), duration };
        let load = describe(workload);
        let ours = move || scratch::append(store, workload);
        let ours = race.enter_warm(format!("Stripelog 4+2, {load}"), ours);
        (ours, race.enter_warm(format!("hybrid, {load}"), move || hybrid.append(workload)), load)
    });
    let results = race.run(findings)?;
    for (ours, theirs, load) in pairs {
        let ratio = results.ratio(&ours, &theirs, Figures::ssd_written);
        findings.check(format!("{load}: SSD bytes over the hybrid's"), Target::AtMost(1.0), ratio);
    }
    Ok(())
}
