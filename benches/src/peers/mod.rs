//! Other engines, as copies that each sync every commit, as replicas on separate disks would.

pub mod raft;
#[cfg(feature = "rocksdb")]
pub mod rocks;

use std::{
    path::{Path, PathBuf},
    sync::mpsc,
    thread::{self, Scope},
};

use anyhow::Result;
use stripelog::bench::Workload;
use tempfile::TempDir;

use crate::{data::noise, sample::Sample, writers};

/// One copy of a peer.
pub trait Replica: Sync {
    /// A function that commits `records` as one synced batch, at the next of `places`.
    fn writer(&self, records: Vec<Vec<u8>>, places: Places) -> Writer<'_>;

    /// Forgets the logs, and finishes what would else run during another's turn. It is not timed.
    fn rest(&self) -> Result<()>;
}

/// See [`Replica::writer`].
pub type Writer<'a> = Box<dyn FnMut() -> Result<()> + Send + 'a>;

/// Opens a copy in an empty folder.
pub type Open = fn(&Path) -> Result<Box<dyn Replica>>;

/// The logs of one writer, which take turns.
#[derive(Clone, Copy)]
pub struct Places {
    first_log: u64,
    logs: u64,
    taken: u64,
}

impl Places {
    /// The next record's log, and its index there, which counts from one.
    fn take(&mut self) -> (u64, u64) {
        let place = (self.first_log + self.taken % self.logs, self.taken / self.logs + 1);
        self.taken += 1;
        place
    }
}

/// Groups of copies. A commit goes to all the copies of one group, in parallel.
pub struct Peer {
    replicas: Vec<Box<dyn Replica>>,
    copies: usize,
    /// Declared last, so that the copies close before their folders go.
    _folders: Vec<TempDir>,
}

impl Peer {
    /// Opens a copy within each of `parents`, in groups of `copies`.
    pub fn new(open: Open, parents: &[PathBuf], copies: usize) -> Result<Self> {
        let folders = parents.iter().map(TempDir::new_in).collect::<Result<Vec<_>, _>>()?;
        let replicas = folders.iter().map(|folder| open(folder.path())).collect::<Result<_>>()?;
        Ok(Self { replicas, copies, _folders: folders })
    }

    /// Shares the records in flight among `writers` threads. One thread gets them all as a
    /// ready-made batch; as many threads as records get one each.
    pub fn append(&self, workload: Workload, writers: usize) -> Result<Sample> {
        let commit_bytes = workload.in_flight / writers * workload.record_bytes;
        let noise = noise(commit_bytes);
        let records: Vec<_> = noise.chunks(workload.record_bytes).map(<[u8]>::to_vec).collect();
        let logs = workload.logs.div_ceil(writers) as u64;
        let sample = thread::scope(|scope| {
            let groups = self.replicas.chunks(self.copies).cycle().take(writers);
            let writers = (0..).zip(groups).map(|(number, group)| {
                let places = Places { first_log: number * logs, logs, taken: 0 };
                in_parallel(scope, group.iter().map(|it| it.writer(records.clone(), places)))
            });
            writers::run(writers.collect(), commit_bytes, workload.duration, || Ok(()))
        })?;
        self.replicas.iter().try_for_each(|replica| replica.rest())?;
        Ok(sample)
    }
}

/// The first copy is written on the caller's thread, and each other on one of its own.
fn in_parallel<'scope, 'env>(
    scope: &'scope Scope<'scope, 'env>,
    mut copies: impl Iterator<Item = Writer<'env>>,
) -> Writer<'env> {
    let mut first = copies.next().expect("a group is not empty");
    let others = copies.map(|mut write| {
        let ((go, told), (done, outcome)) = (mpsc::channel(), mpsc::channel());
        scope.spawn(move || told.iter().try_for_each(|()| done.send(write())).is_ok());
        (go, outcome)
    });
    let others: Vec<_> = others.collect();
    Box::new(move || {
        others.iter().try_for_each(|(go, _)| go.send(()))?;
        first()?;
        others.iter().try_for_each(|(_, outcome)| outcome.recv()?)
    })
}
