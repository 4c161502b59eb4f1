use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use rustix::process::geteuid;
use stripelog_engine::{
    Amendment, DiskChange, DiskId, Enlisted, Error, Folder, FolderError, Health, NewDisk, Status,
    Store, Tier, Wait,
};

use super::global::{CHANGE_OF_DISKS, Global};
use crate::{
    advice::{self, command},
    console::Console,
    held::Held,
    upkeep,
};

/// Add, replace or remove a disk
///
/// Each runs until redundancy is whole. If it is interrupted, run it again; any command that keeps
/// the store open goes on with the work too.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a disk
    Add {
        /// The store's folder
        store: PathBuf,
        #[command(flatten)]
        disk: Added,
        #[command(flatten)]
        consent: Consent,
    },
    /// Put a new disk in the place of one that is dead, failing or working
    Replace {
        /// The store's folder
        store: PathBuf,
        /// An id from `status`, or a path
        old: PathBuf,
        /// A device, or a file of the size wanted
        new: PathBuf,
        #[command(flatten)]
        consent: Consent,
    },
    /// Move a disk's data onto the others, and take it out of the store
    Remove {
        /// The store's folder
        store: PathBuf,
        /// An id from `status`, or a path
        old: PathBuf,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Added {
    /// A device or file for the WAL
    #[arg(long, value_name = "PATH")]
    ssd: Option<PathBuf>,
    /// A device or file for the data
    #[arg(long, value_name = "PATH")]
    hdd: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, clap::Args)]
struct Consent {
    /// Take a disk that holds other data, and destroy it
    #[arg(long)]
    wipe: bool,
    /// Take a disk that shares a device with another or lives in memory
    #[arg(long)]
    testing: bool,
}

/// One of the actions, as the user typed it.
struct Request<'a> {
    global: Global<'a>,
    store: PathBuf,
    old: Option<PathBuf>,
    new: Option<PathBuf>,
    /// `None` is that of the old disk.
    tier: Option<Tier>,
    consent: Consent,
}

/// A change that has passed the checks on paths, with its new disk listed.
struct Prepared {
    change: DiskChange,
    enlisted: Option<Enlisted>,
}

impl Args {
    pub fn store(&self) -> &Path {
        let (Action::Add { store, .. }
        | Action::Replace { store, .. }
        | Action::Remove { store, .. }) = &self.action;
        store
    }

    pub fn run(self, global: Global<'_>) -> Result<()> {
        let request = match self.action {
            Action::Add { store, disk, consent } => {
                let tier = Some(if disk.ssd.is_some() { Tier::Ssd } else { Tier::Hdd });
                Request { global, store, old: None, new: disk.ssd.or(disk.hdd), tier, consent }
            }
            Action::Replace { store, old, new, consent } => {
                Request { global, store, old: Some(old), new: Some(new), tier: None, consent }
            }
            Action::Remove { store, old } => Request {
                global,
                store,
                old: Some(old),
                new: None,
                tier: None,
                consent: <_>::default(),
            },
        };
        request.run()
    }
}

impl Request<'_> {
    fn run(&self) -> Result<()> {
        let global = self.global;
        let _turn = global.take_turn(CHANGE_OF_DISKS)?;
        let (site, console) = (global.site(&self.store)?, &**self.global.console);
        let (old, deferred) = site.write(|Held { store, folder, .. }| {
            let status = store.status().wait()?;
            let old = self.old.as_deref().map(|old| self.identify(old, folder, &status));
            let old = old.transpose()?;
            match self.prepare(old, folder, &status)? {
                // Only a closed store can be changed without its quorum.
                Some(prepared) if status.is_provisional => {
                    return Ok((old, Some((prepared, folder.clone(), status))));
                }
                Some(prepared) => prepared
                    .apply(folder, &status, console, |it| Ok(store.change_disks(it).wait()?))?,
                None => {}
            }
            self.finish(store, folder, old).map(|()| (old, None))
        })?;
        let Some((prepared, folder, status)) = deferred else { return Ok(()) };
        prepared.apply(&folder, &status, console, |change| site.amend(Amendment::Disks(change)))?;
        site.write(|Held { store, folder, .. }| self.finish(store, folder, old))
    }

    fn identify(&self, old: &Path, folder: &Folder, status: &Status) -> Result<DiskId> {
        let id = match old.to_str().and_then(|text| text.parse().ok()).map(DiskId) {
            // One below the highest may have left already, which is for the caller to judge.
            Some(id) => Some(id).filter(|&id| status.disks.iter().any(|disk| disk.id >= id)),
            None => folder.disk_meant_by(&self.global.console.locate(old), status),
        };
        id.with_context(|| self.no_such_disk())
    }

    fn no_such_disk(&self) -> String {
        let old = self.old.as_deref().unwrap_or(Path::new("")).display();
        format!("the store has no disk {old}; {} lists them", command("status", &self.store, ""))
    }

    /// `None` if an earlier run has made the change, and only the rebuild may be left.
    fn prepare(
        &self,
        old: Option<DiskId>,
        folder: &Folder,
        status: &Status,
    ) -> Result<Option<Prepared>> {
        let old_disk = status.disks.iter().find(|disk| Some(disk.id) == old);
        let console = &**self.global.console;
        let Some(path) = &self.new.as_deref().map(|path| console.locate(path)) else {
            let change = old_disk.map(|disk| DiskChange::Remove(disk.id));
            return Ok(change.map(|change| Prepared { change, enlisted: None }));
        };
        if let Some(joined) = folder.disk_at(path, status) {
            let is_resumed = match (old, old_disk) {
                (None, _) => status.rebuild.is_some(),
                // The new disk was put at the old one's path.
                (Some(old), _) if old == joined => status.disks.iter().any(|it| it.is_leaving),
                (Some(old), disk) => old < joined && disk.is_none_or(|disk| disk.is_leaving),
            };
            if is_resumed {
                return Ok(None);
            }
        }
        let Some(tier) = self.tier.or(old_disk.map(|disk| disk.tier)) else {
            bail!(self.no_such_disk());
        };
        let Consent { wipe, testing } = self.consent;
        let new = NewDisk::new(tier, path).replaces(old).wipe(wipe).testing(testing);
        let spinner = console.spinner("preparing the disk");
        let enlisted = folder.enlist(&new, status).map_err(|error| match error {
            Error::Folder(FolderError::System(_)) if self.global.desk.is_some() => {
                anyhow!("{error} (the daemon opens disks, as user {})", geteuid().as_raw())
            }
            error => error.into(),
        })?;
        drop(spinner);
        enlisted.notes.iter().for_each(|note| console.say(format_args!("note: {note}")));
        let name = enlisted.name.clone();
        let change = match old {
            Some(old) => DiskChange::Replace { old, name },
            None => DiskChange::Add { tier, name },
        };
        Ok(Some(Prepared { change, enlisted: Some(enlisted) }))
    }

    fn finish(&self, store: &Store, folder: &Folder, old: Option<DiskId>) -> Result<()> {
        let console = &**self.global.console;
        folder.relist(&store.status().wait()?)?;
        let rebuilt = upkeep::rebuild(store, console);
        let status = store.status().wait()?;
        folder.relist(&status)?;
        let joined = self
            .new
            .as_deref()
            .and_then(|path| Some((path, folder.disk_at(&console.locate(path), &status)?)));
        if let Some((path, id)) = joined {
            console.say(format_args!("{} is disk {id} of the store.", path.display()));
        }
        let left = old.filter(|&old| status.disks.iter().all(|disk| disk.id != old));
        if let Some(old) = left {
            console.say(format_args!("Disk {old} has left the store, and can be taken out."));
        }
        let next_step = advice::next_step(&status, &self.store);
        let next_step = next_step.map(|step| format!("\nNext step: {step}")).unwrap_or_default();
        rebuilt.map_err(|error| anyhow!("the rebuild is not finished: {error:#}{next_step}"))?;
        let verdict = match status.health {
            Health::Ok => "Redundancy is whole.".to_owned(),
            health => format!("The store is still {health}: {}.", status.problems.join("; ")),
        };
        console.say(format_args!("{verdict}{next_step}"));
        Ok(())
    }
}

impl Prepared {
    fn apply(
        self,
        folder: &Folder,
        before: &Status,
        console: &dyn Console,
        make: impl FnOnce(DiskChange) -> Result<()>,
    ) -> Result<()> {
        let Err(error) = make(self.change) else {
            // A disk that leaves at once must still be matched with its path.
            return Ok(folder.relist(before)?);
        };
        // After any other failure the disk may have joined, and must be found at the next opening.
        let is_refused =
            matches!(error.downcast_ref(), Some(Error::Invalid(_) | Error::DiskChange(_)));
        if let Some(enlisted) = self.enlisted.filter(|_| is_refused) {
            enlisted.withdraw().unwrap_or_else(|error| console.warn(error));
        }
        Err(error)
    }
}
