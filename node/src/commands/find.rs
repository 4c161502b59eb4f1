use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bytesize::ByteSize;
use stripelog_engine::{Folder, Search, StoreId};

use crate::{
    advice::command,
    settings,
    table::{row, table},
    terminal,
};

/// Find stores' disks by their labels, and list one store's in STORE/stripelog.toml
///
/// For when the folder is lost or the disks have moved. It only reads the disks.
#[derive(clap::Args)]
pub struct Args {
    /// The folder to make or to complete; without it, the disks are only shown
    store: Option<PathBuf>,
    /// Devices, files, or folders of them [default: every block device, and STORE/disks]
    #[arg(value_name = "PATH")]
    places: Vec<PathBuf>,
    /// Which store to take, if there are several
    #[arg(long, requires = "store", value_parser = store_id)]
    id: Option<StoreId>,
}

fn store_id(text: &str) -> Result<StoreId> {
    text.parse().ok().context("write one of the ids that `stripelog find` shows")
}

impl Args {
    pub fn run(mut self) -> Result<()> {
        if self.places.is_empty() {
            self.places = Search::block_devices();
            let files = self.store.as_ref().map(|store| store.join("disks"));
            self.places.extend(files.filter(|files| files.is_dir()));
        }
        let spinner = terminal::spinner("reading labels");
        let search = Search::of(&self.places);
        drop(spinner);
        search.problems.iter().for_each(|problem| tracing::warn!("{problem}"));
        if search.stores.is_empty() {
            bail!("no Stripelog disk was found; name the devices, files or folders to look in");
        }
        let rows = search.stores.iter().flat_map(|(store, disks)| {
            disks
                .iter()
                .map(move |it| row![store, it.id, it.tier, ByteSize(it.bytes), it.path.display()])
        });
        let head = row!["STORE", "ID", "TIER", "SIZE", "PATH"];
        let shown = terminal::print(table("<><><", [head].into_iter().chain(rows)));
        let Some(store) = &self.store else { return shown };
        let id = self.choose(&search, store)?;
        let is_new = Folder::read(store).is_err();
        search.list_in(store, id)?;
        if is_new {
            settings::describe_in(store)?;
        }
        terminal::say(format_args!(
            "{} lists the disks of the store {id}. {} says if any are missing.",
            store.join("stripelog.toml").display(),
            command("status", store, ""),
        ));
        shown
    }

    fn choose(&self, search: &Search, store: &Path) -> Result<StoreId> {
        let only = search.stores.keys().next().copied().filter(|_| search.stores.len() == 1);
        let id = self.id.or_else(|| Folder::read(store).ok()?.id()).or(only);
        id.context("these are the disks of several stores; choose one with --id")
    }
}
