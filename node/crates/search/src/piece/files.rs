//! The directory in which tantivy sees one piece's segment.

use std::{
    collections::HashMap,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use tantivy::{
    Directory, Index, IndexSettings, Segment,
    directory::{
        AntiCallToken, DirectoryLock, FileHandle, FileSlice, Lock, TerminatingWrite, WatchCallback,
        WatchHandle, WritePtr,
        error::{DeleteError, LockError, OpenReadError, OpenWriteError},
    },
    index::SegmentComponent,
};

use super::terms::SCHEMA;

/// A piece's files are these, then its column of times, then that of offsets. The last three hold
/// nothing, but tantivy wants them.
pub const COMPONENTS: [SegmentComponent; 6] = [
    SegmentComponent::Positions,
    SegmentComponent::Postings,
    SegmentComponent::Terms,
    SegmentComponent::FastFields,
    SegmentComponent::FieldNorms,
    SegmentComponent::Store,
];

/// The engine's commit makes a piece appear whole, and one task writes each partition's pieces. So
/// tantivy's own lists of files are not kept, and there is no lock that a crash could leave behind.
#[derive(Clone, Debug, Default)]
pub struct Files(Arc<Mutex<HashMap<PathBuf, FileSlice>>>);

impl Files {
    pub fn new_segment(&self) -> io::Result<Segment> {
        let index = Index::create(self.clone(), SCHEMA.clone(), IndexSettings::default());
        Ok(index.map_err(io::Error::other)?.new_segment())
    }

    pub fn insert(&self, path: PathBuf, file: FileSlice) {
        self.0.lock().insert(path, file);
    }

    pub fn remove(&self, path: &Path) -> Option<FileSlice> {
        self.0.lock().remove(path)
    }
}

impl Directory for Files {
    fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        Ok(Arc::new(self.open_read(path)?))
    }

    fn open_read(&self, path: &Path) -> Result<FileSlice, OpenReadError> {
        let file = self.0.lock().get(path).cloned();
        file.ok_or_else(|| OpenReadError::FileDoesNotExist(path.to_owned()))
    }

    fn delete(&self, path: &Path) -> Result<(), DeleteError> {
        self.remove(path).map(drop).ok_or_else(|| DeleteError::FileDoesNotExist(path.to_owned()))
    }

    fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
        Ok(self.0.lock().contains_key(path))
    }

    fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
        let file = NewFile { files: self.clone(), path: path.to_owned(), bytes: Vec::new() };
        Ok(BufWriter::new(Box::new(file)))
    }

    fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
        Err(OpenReadError::FileDoesNotExist(path.to_owned()))
    }

    fn atomic_write(&self, _: &Path, _: &[u8]) -> io::Result<()> {
        Ok(())
    }

    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    fn acquire_lock(&self, _: &Lock) -> Result<DirectoryLock, LockError> {
        Ok(Box::new(()).into())
    }

    fn watch(&self, _: WatchCallback) -> tantivy::Result<WatchHandle> {
        Ok(WatchHandle::empty())
    }
}

struct NewFile {
    files: Files,
    path: PathBuf,
    bytes: Vec<u8>,
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl TerminatingWrite for NewFile {
    fn terminate_ref(&mut self, _: AntiCallToken) -> io::Result<()> {
        self.files.insert(self.path.clone(), std::mem::take(&mut self.bytes).into());
        Ok(())
    }
}
