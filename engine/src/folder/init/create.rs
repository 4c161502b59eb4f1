//! Carries out a plan. The settings file comes last, so that a store is whole or is not there.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    thread,
};

use stripelog_disk::{
    StoreId, Tier,
    real::{Backend, DiskFile, Runtime},
};

use super::{
    DEFAULT_DRAFT, DRAFT, Init, Plan,
    survey::{Candidate, survey},
};
use crate::{
    Layout, Result,
    folder::{
        FolderError, SETTINGS_FILE, fitness,
        paths::{self, sync_parent},
        settings,
    },
    store,
};

pub(super) fn create(init: &Init) -> Result<Plan> {
    let folder = paths::resolve(&init.folder)?;
    // Where there is a folder, another attempt may be under way, and only its lock can tell.
    if !folder.is_dir()
        && let Err(error) = init.plan()
        && !folder.is_dir()
    {
        return Err(error);
    }
    let mut made = Made::default();
    made.lock(&folder)?;
    let survey = survey(init)?;
    let plan = Plan::of(init, &survey)?;

    let draft_path = folder.join(if init.is_default() { DEFAULT_DRAFT } else { DRAFT });
    let mut draft = File::create(&draft_path).map_err(FolderError::io("make", &draft_path))?;
    // An earlier draft must last as long as any of the files that it vouches for.
    if !survey.has_leftovers {
        made.paths.push(draft_path.clone());
    }
    sync_parent(&draft_path)?;

    survey.disks.iter().flat_map(|disk| &disk.file).try_for_each(fitness::make_private)?;
    let disks = survey.disks.into_iter().map(|disk| made.disk(disk, survey.has_leftovers));
    let disks = disks.collect::<Result<Vec<_>>>()?;
    write_rings(&disks, &plan.layout)?;
    let id = label(disks, &plan.layout)?;

    remove_other_drafts(&folder, &draft_path)?;
    let settings_path = folder.join(SETTINGS_FILE);
    let entries: Vec<_> = plan.disks.iter().map(|it| (it.tier, &*it.listed_as, None)).collect();
    draft
        .write_all(settings::render(&folder, id, init.is_testing(), &entries).as_bytes())
        .and_then(|()| draft.sync_all())
        .and_then(|()| fs::rename(&draft_path, &settings_path))
        .map_err(FolderError::io("write", &settings_path))?;
    // From here on, another process may be using the store.
    made.paths.clear();
    sync_parent(&settings_path)?;
    Ok(plan)
}

/// The files and folders made so far. Dropping it removes them, and then unlocks the folder.
#[derive(Default)]
struct Made {
    paths: Vec<PathBuf>,
    lock: Option<File>,
}

impl Made {
    /// Makes `folder` if need be, and waits until no other attempt is using it.
    fn lock(&mut self, folder: &Path) -> Result<()> {
        while self.lock.is_none() {
            self.folders(folder)?;
            let lock = || {
                let file = File::open(folder)?;
                file.lock()?;
                // The attempt that we waited for may have failed, and removed the folder.
                let is_there = file.metadata()?.nlink() > 0;
                io::Result::Ok(is_there.then_some(file))
            };
            self.lock = lock().map_err(FolderError::io("lock", folder))?;
        }
        Ok(())
    }

    fn folders(&mut self, folder: &Path) -> Result<()> {
        let missing: Vec<_> = folder.ancestors().take_while(|path| !path.exists()).collect();
        for folder in missing.into_iter().rev() {
            match fs::create_dir(folder) {
                Ok(()) => self.paths.push(folder.to_owned()),
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                Err(cause) => return Err(FolderError::io("make", folder)(cause).into()),
            }
            sync_parent(folder)?;
        }
        Ok(())
    }

    fn disk(&mut self, disk: Candidate, replaces_leftover: bool) -> Result<(Tier, DiskFile)> {
        let Candidate { tier, path, bytes, file, content, .. } = disk;
        if let Some(file) = file {
            fitness::wipe(&file, content)?;
            return Ok((tier, file));
        }
        if replaces_leftover && path.exists() {
            fs::remove_file(&path).map_err(FolderError::io("remove", &path))?;
        }
        self.folders(path.parent().unwrap_or(&path))?;
        let file = DiskFile::create(&path, bytes)?;
        self.paths.push(path);
        Ok((tier, file))
    }
}

impl Drop for Made {
    fn drop(&mut self) {
        for path in self.paths.iter().rev() {
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
        }
    }
}

/// A draft that outlived this attempt would pass its disks off as leftovers if the settings were
/// ever lost, so it must be gone for good before the store exists.
fn remove_other_drafts(folder: &Path, own: &Path) -> Result<(), FolderError> {
    let drafts = [DRAFT, DEFAULT_DRAFT].map(|name| folder.join(name));
    for draft in drafts.iter().filter(|draft| *draft != own && draft.exists()) {
        fs::remove_file(draft).map_err(FolderError::io("remove", draft))?;
        sync_parent(draft)?;
    }
    Ok(())
}

/// Writes the rings that commits will wait for, on all files at once.
fn write_rings(disks: &[(Tier, DiskFile)], layout: &Layout) -> Result<(), FolderError> {
    let has_ssds = disks.iter().any(|(tier, _)| *tier == Tier::Ssd);
    let wal_tier = if has_ssds { Tier::Ssd } else { Tier::Hdd };
    let files = disks.iter().filter(|(tier, file)| *tier == wal_tier && file.is_file());
    thread::scope(|scope| {
        let writers = files.map(|(_, file)| {
            let write = move || fitness::write_ring(file, wal_tier, layout);
            thread::Builder::new().spawn_scoped(scope, write).map_err(FolderError::starting)
        });
        let writers = writers.collect::<Result<Vec<_>, _>>()?;
        writers.into_iter().try_for_each(|writer| writer.join().expect("it does not panic"))
    })
}

/// Unlocks the disks when it is done.
fn label(disks: Vec<(Tier, DiskFile)>, layout: &Layout) -> Result<StoreId> {
    let runtime = Runtime::new(Backend::Auto).map_err(FolderError::starting)?;
    let disks: Vec<_> =
        disks.into_iter().map(|(tier, file)| (tier, runtime.attach(file))).collect();
    runtime.block_on(store::format(runtime.host(), &disks, layout))
}
