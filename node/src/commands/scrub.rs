use std::path::PathBuf;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use serde::Serialize;
use stripelog_engine::{DiskState, Wait};

use super::global::Global;
use crate::{
    advice::command,
    held::Held,
    losses::{self, LossRow},
    query::warn_of_health,
    units, upkeep,
};

/// Verify every block, and repair those that are bad
///
/// If it is interrupted, the next one goes on from there.
#[derive(clap::Args)]
pub struct Args {
    /// The store's folder
    pub store: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Findings {
    checked_bytes: u64,
    repaired_blocks: u64,
    resumed: bool,
    lost: Vec<LossRow>,
}

impl Args {
    pub fn run(self, global: Global<'_>) -> Result<()> {
        let console = &**global.console;
        let scrubbed = global.site(&self.store)?.write(|held @ Held { store, .. }| {
            warn_of_health(held, console)?;
            let scrubbed = upkeep::scrub(store, console)?;
            let status = store.status().wait()?;
            // A disk that is away keeps its grace period.
            let are_all_here = status.disks.iter().all(|disk| disk.state == DiskState::Ok);
            if status.rebuild.is_some() && are_all_here && scrubbed.lost.is_empty() {
                upkeep::rebuild(store, console)?;
            }
            Ok(scrubbed)
        })?;
        let findings = Findings {
            checked_bytes: scrubbed.checked_bytes,
            repaired_blocks: scrubbed.repaired_blocks,
            resumed: scrubbed.was_resumed,
            lost: scrubbed.lost.iter().map(LossRow::from).collect(),
        };
        if self.json {
            console.print_json(&findings)?;
        } else {
            console.print(findings.describe().as_bytes())?;
        }
        ensure!(
            findings.lost.is_empty(),
            "more is gone than the code can rebuild; reconnect any missing disks, or see {}",
            command("salvage", &self.store, ""),
        );
        Ok(())
    }
}

impl Findings {
    fn describe(&self) -> String {
        let resumed = if self.resumed { "Went on with an earlier scrub. " } else { "" };
        let (checked, blocks) = (ByteSize(self.checked_bytes), self.repaired_blocks as usize);
        let lost = match self.lost.is_empty() {
            true => " Nothing is lost.\n".to_owned(),
            false => format!("\n\n{}", losses::describe(&self.lost)),
        };
        format!("{resumed}Checked {checked} and repaired {}.{lost}", units::count(blocks, "block"))
    }
}
