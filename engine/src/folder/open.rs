//! Opens a store's disks, and runs its engine on a thread of its own.

use std::{collections::HashSet, path::Path, thread};

use futures_channel::oneshot;
use stripelog_disk::real::{Backend, DiskFile, OpenError, Probe, Runtime};

use super::{Folder, FolderError, Init};
use crate::{Options, Result, Store, api, store};

impl Store {
    /// Opens the store in the folder `path`, with the settings in its `stripelog.toml`, and
    /// recovers it if it was not closed.
    ///
    /// It goes on without disks that are gone; [`Store::status`] names them. It fails with
    /// [`FolderError::NoStore`] if there is no store, and after about a second with
    /// [`FolderError::InUse`] if the store is open elsewhere.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref().to_owned();
        start(move || Folder::read(path)).await
    }

    /// As [`Store::open`], with `options` in place of all the file's settings.
    /// [`Folder::options`] gives those, to change only some.
    pub async fn open_with(path: impl AsRef<Path>, options: Options) -> Result<Self> {
        let path = path.as_ref().to_owned();
        start(move || Ok(Folder { options, ..Folder::read(path)? })).await
    }

    /// As [`Store::open`], but first makes the default store if there is none. Its disks are files
    /// on one device; use [`Init`] to make a store that survives the loss of a drive.
    pub async fn open_or_create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref().to_owned();
        start(move || Init::new(&path).create_if_missing().and_then(|_| Folder::read(path))).await
    }
}

/// Everything that blocks, `find` included, happens on the engine's thread.
async fn start(find: impl FnOnce() -> Result<Folder> + Send + 'static) -> Result<Store> {
    let (on_open, opened) = oneshot::channel();
    let engine = move || {
        let (folder, files, runtime) = match find().and_then(prepare) {
            Ok(prepared) => prepared,
            Err(error) => return drop(on_open.send(Err(error))),
        };
        let disks = files.into_iter().map(|file| runtime.attach(file)).collect();
        let stopped =
            runtime.block_on(store::run(runtime.host(), disks, folder.id, folder.options, on_open));
        // In this order, so that `close` returns with the disks unlocked.
        drop(runtime);
        drop(stopped);
    };
    let thread = thread::Builder::new().name("stripelog".to_owned()).spawn(engine);
    api::open(opened, Some(thread.map_err(FolderError::starting)?.thread().id())).await
}

fn prepare(folder: Folder) -> Result<(Folder, Vec<DiskFile>, Runtime)> {
    let mut seen = HashSet::new();
    let mut files = Vec::new();
    for (_, path) in &folder.disks {
        let opened = Probe::of(path).and_then(|probe| {
            // A second opening of one disk would wait for our own lock.
            seen.insert(probe.identity).then(|| DiskFile::open(path)).transpose()
        });
        match opened {
            Ok(file) => files.extend(file),
            Err(OpenError::Absent { .. }) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok((folder, files, Runtime::new(Backend::Auto).map_err(FolderError::starting)?))
}
