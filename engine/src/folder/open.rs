//! Opens a store's disks, and runs its engine on a thread of its own.

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
    rc::{Rc, Weak},
    thread,
};

use futures_channel::oneshot;
use stripelog_disk::{
    Bay, Disk,
    real::{Backend, DiskFile, OpenError, Probe, Runtime},
};

use super::{Folder, FolderError, Init};
use crate::{
    Amendment, Error, Options, Result, Store, api,
    store::{self, Machine},
};

impl Store {
    /// Opens the store in the folder `path`, with the settings in its `stripelog.toml`, and
    /// recovers it if it was not closed.
    ///
    /// It goes on without disks that are gone; [`Store::status`] names them. It fails with
    /// [`FolderError::NoStore`] if there is no store, and after about a second with
    /// [`FolderError::InUse`] if the store is open elsewhere.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref().to_owned();
        start(path, |path| Folder::read(path)).await
    }

    /// As [`Store::open`], with `options` in place of all the file's settings.
    /// [`Folder::options`] gives those, to change only some.
    pub async fn open_with(path: impl AsRef<Path>, options: Options) -> Result<Self> {
        let path = path.as_ref().to_owned();
        start(path, |path| Ok(Folder { options, ..Folder::read(path)? })).await
    }

    /// As [`Store::open`], but first makes the default store if there is none. Its disks are files
    /// on one device; use [`Init`] to make a store that survives the loss of a drive.
    pub async fn open_or_create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref().to_owned();
        start(path, |path| Init::new(path).create_if_missing().and_then(|_| Folder::read(path)))
            .await
    }

    /// Changes a store that opens only for reading, while it is closed. Open it afterwards to carry
    /// the amendment out. As [`Store::change_disks`], it overwrites a new disk unchecked.
    pub async fn amend(path: impl AsRef<Path>, amendment: Amendment) -> Result<()> {
        let (path, (done, amended)) = (path.as_ref().to_owned(), oneshot::channel());
        let amend = move || {
            let folder = Folder::read(&path)?;
            let (machine, runtime) = prepare(&path, &folder)?;
            runtime.block_on(store::amend(machine, folder.options, amendment))
        };
        spawn(move || drop(done.send(amend())))?;
        amended.await.unwrap_or_else(|_| Err(Error::stopped()))
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<thread::ThreadId> {
    let thread = thread::Builder::new().name("stripelog".to_owned()).spawn(work);
    Ok(thread.map_err(FolderError::starting)?.thread().id())
}

/// Everything that blocks, `find` included, happens on the engine's thread.
async fn start(
    path: PathBuf,
    find: impl FnOnce(&Path) -> Result<Folder> + Send + 'static,
) -> Result<Store> {
    let (on_open, opened) = oneshot::channel();
    let engine = move || {
        let ((machine, runtime), folder) =
            match find(&path).and_then(|it| Ok((prepare(&path, &it)?, it))) {
                Ok(prepared) => prepared,
                Err(error) => return drop(on_open.send(Err(error))),
            };
        let stopped = runtime.block_on(store::run(machine, folder.options, on_open));
        // In this order, so that `close` returns with the disks unlocked.
        drop(runtime);
        drop(stopped);
    };
    api::open(opened, Some(spawn(engine)?)).await
}

/// The paths that a store's folder lists.
struct Listed {
    folder: PathBuf,
    runtime: Weak<Runtime>,
}

impl Bay for Listed {
    fn names(&self) -> Vec<String> {
        let disks = Folder::read(&self.folder).map(|folder| folder.disks).unwrap_or_default();
        disks.iter().map(|(_, path)| path.display().to_string()).collect()
    }

    fn open(&self, name: &str) -> io::Result<Rc<dyn Disk>> {
        let file = DiskFile::try_open(Path::new(name)).map_err(io::Error::other)?;
        Ok(self.runtime.upgrade().expect("it runs the engine").attach(file))
    }
}

fn prepare(path: &Path, folder: &Folder) -> Result<(Machine, Rc<Runtime>)> {
    folder.check_is_no_partial_copy()?;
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
    let runtime = Rc::new(Runtime::new(Backend::Auto).map_err(FolderError::starting)?);
    let machine = Machine {
        host: runtime.host(),
        disks: files.into_iter().map(|file| runtime.attach(file)).collect(),
        bay: Rc::new(Listed { folder: super::absolute(path)?, runtime: Rc::downgrade(&runtime) }),
        expected: folder.id,
    };
    Ok((machine, runtime))
}
