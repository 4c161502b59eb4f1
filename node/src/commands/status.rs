use anyhow::Result;
use bytesize::ByteSize;
use stripelog_engine::Error;

use super::{arguments::Listing, global::Global};
use crate::{
    query::{Query, RebuildRow, Report, ScrubRow},
    table::{row, table},
    terminal,
    traffic::TierTraffic,
    units,
};

/// Show disks, space, repairs, and what to do if anything is wrong
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    listing: Listing,
}

impl Args {
    pub fn run(self, global: Global<'_>) -> Result<()> {
        let access = global.access(&self.listing.store)?;
        let report = access.ask(Query::Status, &mut |_, _| Ok(())).or_else(|error| match error
            .downcast_ref()
        {
            Some(cause @ Error::CannotOpen(_)) => Ok(Report::of_unopened(&access.folder, cause)),
            _ => Err(error),
        })?;
        if self.listing.json {
            terminal::print_json(&report)
        } else {
            terminal::print(describe(&report))
        }
    }
}

fn describe(report: &Report) -> String {
    let mut facts = vec![row!["Health:", report.health]];
    facts.extend(report.problems.iter().map(|problem| row!["Problem:", problem]));
    facts.extend(report.next_step.iter().map(|step| row!["Next step:", step]));
    facts.extend(survives(report).map(|losses| row!["Survives:", losses]));
    facts.extend(report.rebuild.iter().map(|it| row!["Rebuild:", rebuild(it)]));
    facts.extend(report.scrub.iter().map(|it| row!["Scrub:", scrub(it)]));
    if let (Some(used), Some(free)) = (report.used_bytes, report.free_bytes) {
        let (used, free) = (ByteSize(used), ByteSize(free));
        let full = if report.full { "full: " } else { "" };
        facts.push(row!["Space:", format!("{full}{used} used, {free} free, parity included")]);
    }
    if let (Some(wal), Some(data)) = (&report.wal_code, &report.data_code) {
        facts.push(row!["Codes:", format!("WAL {wal}, data {data}")]);
    }
    let disks = report.disks.iter().map(|disk| {
        let drive = [&disk.model, &disk.serial].into_iter().flatten().cloned();
        let drive = drive.collect::<Vec<_>>().join(", ");
        let state = format!("{}{}", disk.state, if disk.leaving { ", leaving" } else { "" });
        let used = disk.used_bytes.filter(|_| disk.tier == "hdd").map(ByteSize);
        let used = used.map_or("-".to_owned(), |bytes| bytes.to_string());
        row![disk.id, disk.tier, state, used, disk.path.as_deref().unwrap_or("-"), drive]
    });
    let disks = [row!["ID", "TIER", "STATE", "USED", "PATH"]].into_iter().chain(disks);
    let mut sections = vec![table("<<", facts), table("><<><<", disks)];
    sections.extend(report.ssd.zip(report.hdd).map(|(ssd, hdd)| TierTraffic::table(ssd, hdd)));
    sections.join("\n")
}

fn survives(report: &Report) -> Option<String> {
    let more = if report.health == "ok" { "" } else { "more " };
    let has_ssds = report.disks.iter().any(|disk| disk.tier == "ssd");
    let tiers = [(report.ssd_losses.filter(|_| has_ssds), "SSD"), (report.hdd_losses, "HDD")];
    let losses = tiers
        .into_iter()
        .filter_map(|(losses, tier)| Some(units::count(losses?, &format!("{more}{tier}"))));
    losses.reduce(|ssds, hdds| format!("{ssds} and {hdds}")).map(|it| format!("the loss of {it}"))
}

fn progress(done: u64, total: u64) -> String {
    let percent = u128::from(done) * 100 / u128::from(total.max(1));
    format!("{percent}% done, {} left", ByteSize(total.saturating_sub(done)))
}

fn rebuild(it: &RebuildRow) -> String {
    let progress = progress(it.done_bytes, it.done_bytes + it.left_bytes);
    match (&it.obstacle, it.starts_in_seconds.map(units::roughly)) {
        (Some(obstacle), _) => format!("{progress}; held up: {obstacle}"),
        (None, Some(wait)) => format!("{progress}; starts in {wait}, while the store is open"),
        (None, None) => format!("{progress}; goes on while the store is open"),
    }
}

fn scrub(it: &ScrubRow) -> String {
    let under_way = it.done_bytes.zip(it.total_bytes).map(|(done, total)| progress(done, total));
    let last = match it.finished_seconds_ago {
        Some(seconds) => format!("last finished {} ago", units::roughly(seconds)),
        None => "none has finished yet".to_owned(),
    };
    let repaired = (it.repaired_blocks > 0)
        .then(|| format!("{} repaired", units::count(it.repaired_blocks as usize, "block")));
    [under_way, Some(last), repaired].into_iter().flatten().collect::<Vec<_>>().join("; ")
}
