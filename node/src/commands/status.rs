use std::path::PathBuf;

use anyhow::Result;
use bytesize::ByteSize;
use stripelog_engine::Error;

use super::Global;
use crate::{
    query::{Query, Report},
    table::{row, table},
    terminal,
    traffic::TierTraffic,
};

/// Show disks, space, write amplification, and what to do if anything is wrong
#[derive(clap::Args)]
pub struct Args {
    /// The store's folder
    store: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, global: Global) -> Result<()> {
        let access = global.access(self.store)?;
        let report = access.ask(Query::Status, &mut |_, _| Ok(())).or_else(|error| match error
            .downcast_ref()
        {
            Some(cause @ Error::CannotOpen(_)) => Ok(Report::of_unopened(&access.folder, cause)),
            _ => Err(error),
        })?;
        if self.json { terminal::print_json(&report) } else { terminal::print(describe(&report)) }
    }
}

fn describe(report: &Report) -> String {
    let mut facts = vec![row!["Health:", report.health]];
    facts.extend(report.problems.iter().map(|problem| row!["Problem:", problem]));
    facts.extend(report.next_step.iter().map(|step| row!["Next step:", step]));
    if let (Some(used), Some(free)) = (report.used_bytes, report.free_bytes) {
        let (used, free) = (ByteSize(used), ByteSize(free));
        facts.push(row!["Space:", format!("{used} used, {free} free, parity included")]);
    }
    if let (Some(wal), Some(data)) = (&report.wal_code, &report.data_code) {
        facts.push(row!["Codes:", format!("WAL {wal}, data {data}")]);
    }
    let disks = report.disks.iter().map(|disk| {
        let drive = [&disk.model, &disk.serial].into_iter().flatten().cloned();
        let drive = drive.collect::<Vec<_>>().join(", ");
        row![disk.id, disk.tier, disk.state, disk.path.as_deref().unwrap_or("-"), drive]
    });
    let disks = [row!["ID", "TIER", "STATE", "PATH"]].into_iter().chain(disks);
    let mut sections = vec![table("<<", facts), table("><<<<", disks)];
    sections.extend(report.ssd.zip(report.hdd).map(|(ssd, hdd)| TierTraffic::table(ssd, hdd)));
    sections.join("\n")
}
