use std::path::PathBuf;

use anyhow::Result;
use bytesize::ByteSize;
use stripelog_engine::{Code, Init, Plan};

use crate::{
    settings,
    table::{row, table},
    terminal, units,
};

/// Make a store, and say what losses it survives and how much it holds
///
/// With no disks named, it makes the default store: six SSD files and six HDD files in STORE/disks,
/// with the code 4+2. The HDD files take space as they fill.
#[derive(clap::Args)]
pub struct Args {
    /// The folder for the store's settings
    store: PathBuf,
    /// A device or file for the WAL; name each SSD
    #[arg(long, value_name = "PATH")]
    ssd: Vec<PathBuf>,
    /// A device or file for the data; name each HDD
    #[arg(long, value_name = "PATH")]
    hdd: Vec<PathBuf>,
    /// Data and parity shards on the SSDs [default: by their number]
    #[arg(long, value_name = "K+M")]
    wal_code: Option<Code>,
    /// Data and parity shards on the HDDs [default: by their number]
    #[arg(long, value_name = "K+M")]
    data_code: Option<Code>,
    /// Make SSD files that do not exist, of this size
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    ssd_size: Option<u64>,
    /// Make HDD files that do not exist, of this size
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    hdd_size: Option<u64>,
    /// Check and describe the store, but change nothing
    #[arg(long)]
    dry_run: bool,
    /// Take disks that hold other data, and destroy it
    #[arg(long)]
    wipe: bool,
    /// Take disks that share a device or live in memory
    #[arg(long)]
    testing: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let init = Init::new(&self.store)
            .ssds(self.ssd)
            .hdds(self.hdd)
            .wal_code(self.wal_code)
            .data_code(self.data_code)
            .ssd_size(self.ssd_size)
            .hdd_size(self.hdd_size)
            .wipe(self.wipe)
            .testing(self.testing);
        let spinner = terminal::spinner("preparing the disks");
        let plan = if self.dry_run { init.plan() } else { init.create() }?;
        if !self.dry_run {
            settings::describe_in(&self.store)?;
        }
        drop(spinner);

        let disks = plan
            .disks
            .iter()
            .enumerate()
            .map(|(id, disk)| row![id, disk.tier, ByteSize(disk.bytes), disk.listed_as]);
        let disks = table("><><", [row!["ID", "TIER", "SIZE", "PATH"]].into_iter().chain(disks));
        let made = if self.dry_run { "Would make" } else { "Made" };
        let store = self.store.display();
        terminal::print(format!("{disks}\n{made} a store at {store}. {}\n", summary(&plan)))?;
        notes(&plan).for_each(terminal::say);
        Ok(())
    }
}

/// For `--create`, where standard output is the command's own. Gives what is to be said.
pub fn create_if_missing(store: &std::path::Path) -> Result<Vec<String>> {
    let _spinner = terminal::spinner("preparing the disks");
    let Some(plan) = Init::new(store).create_if_missing()? else { return Ok(Vec::new()) };
    settings::describe_in(store)?;
    let made = format!("Made a store at {}. {}", store.display(), summary(&plan));
    Ok([made].into_iter().chain(notes(&plan)).collect())
}

fn summary(plan: &Plan) -> String {
    let any = |losses: usize, tier: &str, code: Code| {
        format!("any {} (code {code})", units::count(losses, tier))
    };
    let mut losses = any(plan.hdd_losses, "HDD", plan.layout.data_code);
    if plan.ssd_losses > 0 {
        losses = format!("{} and {losses}", any(plan.ssd_losses, "SSD", plan.layout.wal_code));
    }
    format!("It holds up to {}.\nIt survives the loss of {losses}.", ByteSize(plan.capacity_bytes))
}

fn notes(plan: &Plan) -> impl Iterator<Item = String> {
    plan.notes.iter().map(|note| format!("note: {note}"))
}
