use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use stripelog_engine::{Amendment, DiskState, LogInfo, Tier, Wait};

use super::global::{CHANGE_OF_DISKS, Global, Site};
use crate::{
    advice::{self, command},
    console::Console,
    held::Held,
    losses::{self, LossRow},
    table::{row, table},
    terminal::ClosedPipe,
};

/// After losses past the code: list what is gone and, with --yes, make the rest writable
#[derive(clap::Args)]
pub struct Args {
    /// The store's folder
    pub store: PathBuf,
    /// Give up what is listed, for good, even if its disks return
    #[arg(long)]
    yes: bool,
}

/// What the store would give up.
struct Damage {
    lost: Vec<LossRow>,
    tail: Option<String>,
    is_provisional: bool,
    /// The HDDs that are away, if that is why the store cannot be written.
    absent_hdds: Vec<String>,
    logs: Vec<LogInfo>,
}

impl Args {
    pub fn run(self, global: Global<'_>) -> Result<()> {
        let console = &**global.console;
        let _turn = global.take_turn(CHANGE_OF_DISKS)?;
        let site = global.site(&self.store)?;
        let damage = site.write(|held| Damage::of(held, console))?;
        if damage.lost.is_empty() && damage.tail.is_none() && !damage.is_provisional {
            return console.print(b"Nothing is lost, so there is nothing to salvage.\n");
        }
        console.print(damage.describe().as_bytes()).map_err(|error| {
            match error.is::<ClosedPipe>() {
                true => ClosedPipe { is_failure: self.yes }.into(),
                false => error,
            }
        })?;
        if !self.yes {
            console.say(format_args!(
                "Nothing was changed. If the disks cannot be brought back, {} gives this up for \
                 good and makes the rest writable.",
                command("salvage", &self.store, "--yes"),
            ));
            return Ok(());
        }
        self.give_up(&site, console, &damage)
    }

    fn give_up(&self, site: &Site<'_>, console: &dyn Console, damage: &Damage) -> Result<()> {
        if damage.is_provisional {
            site.amend(Amendment::Salvage)?;
        }
        let (given_up, logs, status) = site.write(|Held { store, folder, .. }| {
            let status = store.status().wait()?;
            if let Err(error) = folder.relist(&status) {
                console.warn(error);
            }
            ensure!(
                status.is_writable,
                "too few disks are left to take writes; put new ones in with {}, and then salvage again",
                command("disk replace", &self.store, "ID NEW"),
            );
            let _spinner = console.spinner("marking what is lost");
            Ok((store.give_up_losses().wait()?, store.logs().wait()?, store.status().wait()?))
        })?;

        let mut text = String::from("\nSalvaged: the store takes writes again.\n");
        let holed: BTreeSet<_> =
            given_up.iter().filter(|it| !it.is_blob).map(|it| &it.name).collect();
        let given_up: Vec<_> = given_up.iter().map(LossRow::from).collect();
        if given_up != damage.lost && !given_up.is_empty() {
            text += &format!("\nIn the end, this was given up:\n{}", losses::describe(&given_up));
        }
        let old_ends: BTreeMap<_, _> = damage.logs.iter().map(|it| (&it.name, it.end)).collect();
        let is_touched =
            |log: &&LogInfo| old_ends.get(&log.name) != Some(&log.end) || holed.contains(&log.name);
        let rows: Vec<_> = logs.iter().filter(is_touched).map(|it| row![it.name, it.end]).collect();
        if !rows.is_empty() {
            text +=
                &format!("\n{}", table("<>", [row!["LOG", "RESUMES AT"]].into_iter().chain(rows)));
        }
        console.print(text.as_bytes())?;
        if let Some(step) = advice::next_step(&status, &self.store) {
            console.say(format_args!("Next step: {step}"));
        }
        Ok(())
    }
}

impl Damage {
    fn of(Held { store, folder, .. }: &Held, console: &dyn Console) -> Result<Self> {
        let _spinner = console.spinner("finding what is lost");
        let (status, losses) = (store.status().wait()?, store.losses().wait()?);
        let absent = folder
            .locate(&status)
            .into_iter()
            .filter(|place| place.tier == Tier::Hdd && place.state == DiskState::Missing);
        let mut absent_hdds: Vec<_> = absent.map(|place| place.id.to_string()).collect();
        if absent_hdds.len() <= status.data_code.parity() {
            absent_hdds.clear();
        }
        Ok(Self {
            lost: losses.ranges.iter().map(LossRow::from).collect(),
            tail: losses.tail,
            is_provisional: status.is_provisional,
            absent_hdds,
            logs: store.logs().wait()?,
        })
    }

    fn describe(&self) -> String {
        let mut sections = Vec::new();
        if !self.absent_hdds.is_empty() {
            let ids = self.absent_hdds.join(", ");
            sections.push(format!("The missing HDDs ({ids}) are given up, and cannot return.\n"));
        }
        if !self.lost.is_empty() {
            sections.push(losses::describe(&self.lost));
        }
        if let Some(cause) = &self.tail {
            let ends = self.logs.iter().map(|log| row![log.name, log.end]);
            sections.push(format!(
                "The latest commits may be gone: {cause}.\nRecords past these ends are unknown, \
                 as are the keys, trims and new logs of those commits.\n\n{}",
                table("<>", [row!["LOG", "LAST KNOWN END"]].into_iter().chain(ends)),
            ));
        }
        if self.lost.is_empty() && self.tail.is_none() {
            sections.push(
                "No record is known to be lost, but the store opens only for reading.\n".into(),
            );
        }
        sections.join("\n")
    }
}
