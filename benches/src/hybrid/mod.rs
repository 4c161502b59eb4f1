//! The usual hybrid design, as a baseline: three copies on SSDs, read back, and coded onto HDDs.
//!
//! It does only the IO, the checksums and the coding. It has no index and no recovery, and gets
//! all the records in flight as ready-made batches, so a real system would be slower.

mod disk;
mod dump;
mod journal;

use std::{path::PathBuf, sync::mpsc, thread};

use anyhow::{Result, ensure};
use rustix::fs::OFlags;
use stripelog::bench::Workload;
use stripelog_disk::BufferPool;
use stripelog_ec::Code;

use self::{disk::Disk, dump::Dumper, journal::Journal};
use crate::{data::noise, device::Moved, sample::Sample, writers};

/// Survives two losses, as two parity shards do.
pub const COPIES: usize = 3;
/// What it uses of each SSD.
pub const RING_BYTES: u64 = 64 << 20;
/// What it uses of each HDD, over and over.
pub const HDD_BYTES: u64 = 256 << 20;

/// Its disks. Each three SSDs hold a journal of their own.
pub struct Hybrid {
    ssds: Vec<Disk>,
    hdds: Vec<Disk>,
    code: Code,
    pool: BufferPool,
}

impl Hybrid {
    /// Takes files or devices, **whatever they hold**. Two of the HDDs get the parity.
    pub fn new(ssds: &[PathBuf], hdds: &[PathBuf]) -> Result<Self> {
        let open = |paths: &[PathBuf], flags| -> Result<_> {
            paths.iter().map(|path| Disk::open(path, flags)).collect()
        };
        Ok(Self {
            ssds: open(ssds, OFlags::DSYNC)?,
            hdds: open(hdds, OFlags::empty())?,
            code: Code::new(hdds.len().saturating_sub(COPIES - 1), COPIES - 1)?,
            pool: BufferPool::new(256 << 20),
        })
    }

    /// Runs `workload`, until all of it is on the HDDs.
    pub fn append(&self, workload: Workload) -> Result<Sample> {
        let Workload { record_bytes, in_flight, duration, .. } = workload;
        let groups: Vec<_> = self.ssds.chunks_exact(COPIES).take(in_flight).collect();
        ensure!(!groups.is_empty(), "the hybrid needs {COPIES} SSDs");
        let batch = noise(in_flight / groups.len() * record_bytes);
        let sample = thread::scope(|scope| {
            let (mut writers, mut dumpers) = (Vec::new(), Vec::new());
            for ssds in groups {
                let ((written, frames), (release, released)) = (mpsc::channel(), mpsc::channel());
                let dumper = Dumper { ssds, hdds: &self.hdds, code: self.code, pool: &self.pool };
                dumpers.push(scope.spawn(move || dumper.run(frames, release)));
                let mut journal = Journal::new(ssds, &self.pool, written, released);
                let records = batch.chunks(record_bytes);
                writers.push(move || journal.commit(records.clone()));
            }
            let drain = || dumpers.into_iter().try_for_each(|it| it.join().expect("no panic"));
            writers::run(writers, batch.len(), duration, drain)
        })?;
        Ok(Sample {
            ssd: Some(take_counts(&self.ssds)),
            hdd: Some(take_counts(&self.hdds)),
            ..sample
        })
    }
}

fn take_counts(disks: &[Disk]) -> Moved {
    disks.iter().map(Disk::take_counts).fold(Moved::default(), |sum, moved| Moved {
        written: sum.written + moved.written,
        read: sum.read + moved.read,
    })
}
