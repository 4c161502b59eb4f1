//! Long writes and reads, against what fio gets from the disk.

use anyhow::Result;
use stripelog_benches::{
    fio::Direction,
    sample::Sample,
    scratch::{self, Scratch, Shape},
};
use stripelog_engine::{Store, Wait};

use super::contenders::size;
use crate::{
    findings::{Findings, Target},
    race::Race,
    settings::Settings,
};

const SCANNED_RECORD_BYTES: [usize; 2] = [1 << 10, 64 << 10];

pub fn large(settings: &Settings, findings: &mut Findings) -> Result<()> {
    let mut race = Race::new(settings);
    let code = "4+2".parse()?;
    let ours = race.stripelog(Shape::of(code), settings.workload(8 << 20, 8, 8), "")?;
    let fio = race.fio_on_files(Direction::Write)?;
    // fio has to write the parity's bytes too.
    let expansion = code.shards() as f64 / code.data() as f64;
    let share = race.run(findings)?.lead(&ours, [&fio]).map(|it| it * expansion);
    findings.check(
        "8 MiB entries: speed over fio's for the same bytes",
        Target::AtLeast(0.85),
        share,
    );
    Ok(())
}

pub fn scan(settings: &Settings, findings: &mut Findings) -> Result<()> {
    let filled = |lost_hdds| {
        let folder = Scratch::new(&settings.dir, Shape::DEFAULT)?;
        let store = folder.open()?;
        for record_bytes in SCANNED_RECORD_BYTES {
            let records = scratch::records(record_bytes, settings.scan_size.max(record_bytes));
            scratch::fill(&store, &record_bytes.to_string(), records)?;
        }
        store.close().wait()?;
        folder.lose_hdds(lost_hdds)?;
        anyhow::Ok((folder.open()?, folder))
    };
    let (healthy, degraded) = (filled(0)?, filled(2)?);

    let mut race = Race::new(settings);
    let fio = race.fio_on_files(Direction::Read)?;
    let mut pairs = Vec::new();
    for record_bytes in SCANNED_RECORD_BYTES {
        let entries = format!("{} entries", size(record_bytes));
        let mut enter = |(store, _): &(Store, _), state| {
            let log = store.open_log(&record_bytes.to_string()).wait()?;
            let turn = move || Sample::of_repeated(settings.turn, || scratch::scan(&log));
            anyhow::Ok(race.enter_warm(format!("Stripelog 4+2, {entries}, {state}"), turn))
        };
        pairs.push((enter(&healthy, "healthy")?, enter(&degraded, "two HDDs gone")?, entries));
    }
    let results = race.run(findings)?;
    for (healthy, degraded, entries) in pairs {
        let what = format!("scan of {entries}: speed over fio's");
        findings.check(what, Target::AtLeast(0.85), results.lead(&healthy, [&fio]));
        let what = format!("scan of {entries}: speed with two HDDs gone over healthy");
        findings.check(what, Target::AtLeast(0.7), results.lead(&degraded, [&healthy]));
    }
    Ok(())
}
