//! The contenders that several rows enter.

use std::{path::PathBuf, slice};

use anyhow::Result;
use stripelog::bench::Workload;
use stripelog_benches::{
    data::noise,
    device::{Moved, make_files},
    fio::{self, Direction},
    peers::{Open, Peer, raft},
    sample::Sample,
    scratch::{self, Scratch, Shape},
    tool,
};
use stripelog_engine::Wait;
use tempfile::TempDir;

use crate::race::{Entrant, Race, take_turn};

pub const NO_PEERS: &str = "--no-peers was given";
const FIO_FILE_BYTES: u64 = 128 << 20;

/// A peer's name, and how to open it if it is built in.
pub type Kind = (&'static str, Option<Open>);

pub const RAFT: Kind = ("raft-engine", Some(raft::open));
#[cfg(feature = "rocksdb")]
const OPEN_ROCKS: [Option<Open>; 2] = {
    use stripelog_benches::peers::rocks;
    [Some(rocks::open_plain), Some(rocks::open_with_blobs)]
};
#[cfg(not(feature = "rocksdb"))]
const OPEN_ROCKS: [Option<Open>; 2] = [None; 2];
pub const ROCKS: Kind = ("RocksDB", OPEN_ROCKS[0]);
pub const ROCKS_BLOBS: Kind = ("RocksDB with blob files", OPEN_ROCKS[1]);

/// Exact, and in the largest unit that allows that.
pub fn size(bytes: usize) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    let (shift, unit) =
        units.into_iter().find(|it| bytes.trailing_zeros() >= it.0).unwrap_or((0, "B"));
    format!("{} {unit}", bytes >> shift)
}

/// Such as `1 KiB x 64`.
pub fn describe(workload: Workload) -> String {
    format!("{} x {}", size(workload.record_bytes), workload.in_flight)
}

/// Adds the kernel's count of the traffic on these devices to the sample of `turn`.
pub fn counted(
    ssds: &[PathBuf],
    hdds: &[PathBuf],
    turn: impl FnOnce() -> Result<Sample>,
) -> Result<Sample> {
    let (ssd, hdd) = (Moved::on(ssds), Moved::on(hdds).filter(|_| !hdds.is_empty()));
    let sample = turn()?;
    Ok(Sample { ssd: Moved::since(ssd, ssds), hdd: Moved::since(hdd, hdds), ..sample })
}

impl Race<'_> {
    /// Enters a new store. `remark` ends its name.
    pub fn stripelog(&mut self, shape: Shape, workload: Workload, remark: &str) -> Result<Entrant> {
        let folder = Scratch::new(&self.settings.dir, shape)?;
        // In this order, so that the store closes before its folder goes.
        let owned = (folder.open()?, folder);
        let status = owned.0.status().wait()?;
        let codes = match (status.wal_code, status.data_code) {
            (wal, data) if wal == data => wal.to_string(),
            (wal, data) => format!("{wal} and {data}"),
        };
        self.enter(format!("Stripelog {codes}{remark}"), move || {
            let (store, _folder) = &owned;
            scratch::append(store, workload)
        })
    }

    /// Enters a peer at its best: each of these numbers of `writers` gets a heat, and the fastest
    /// takes part.
    pub fn peer(
        &mut self,
        (name, open): Kind,
        copies: usize,
        workload: Workload,
        writers: &[usize],
    ) -> Result<Entrant> {
        let (settings, name) = (self.settings, format!("{name} x{copies}"));
        let open = match open {
            _ if settings.no_peers => return Ok(self.skip(&name, NO_PEERS)),
            None => return Ok(self.skip(&name, "built without `--features rocksdb`")),
            Some(open) => open,
        };
        let peer = Peer::new(open, &vec![settings.dir.clone(); copies], copies)?;
        let heat = |writers| {
            let workload = Workload { duration: workload.duration / 3, ..workload };
            take_turn(settings, || peer.append(workload, writers))
        };
        // This one only warms it up.
        heat(writers[0])?;
        let mut best = (0.0, writers[0]);
        for &writers in writers.iter().filter(|_| writers.len() > 1) {
            let speed = heat(writers)?.speed();
            eprintln!("  {speed:>9.1} MB/s  {name}, {} (heat)", drive(workload, writers));
            best = if speed > best.0 { (speed, writers) } else { best };
        }
        Ok(self.enter_warm(format!("{name}, {}", drive(workload, best.1)), move || {
            counted(slice::from_ref(&settings.dir), &[], || peer.append(workload, best.1))
        }))
    }

    /// Enters fio, if it is installed, on the disks that `disks` gives beside what keeps them there.
    pub fn fio<T: 'static>(
        &mut self,
        name: &str,
        direction: Direction,
        disks: impl FnOnce() -> Result<(Vec<PathBuf>, T)>,
    ) -> Result<Entrant> {
        if !tool::exists("fio") {
            return Ok(self.skip(name, "fio is not installed"));
        }
        let (owned, turn) = (disks()?, self.settings.turn);
        Ok(self.enter_warm(name, move || {
            let (disks, _keeper) = &owned;
            fio::run(disks, direction, turn)
        }))
    }

    /// Enters fio, on a file for each HDD.
    pub fn fio_on_files(&mut self, direction: Direction) -> Result<Entrant> {
        let name = match direction {
            Direction::Write => "fio, writing (device bytes)",
            Direction::Read => "fio, reading",
        };
        let folder = TempDir::new_in(&self.settings.dir)?;
        self.fio(name, direction, || {
            let (stem, count) = (folder.path().join("fio"), Shape::DEFAULT.hdds);
            Ok((make_files(&stem, count, FIO_FILE_BYTES, FIO_FILE_BYTES, &noise(1 << 20))?, folder))
        })
    }
}

pub fn drive(workload: Workload, writers: usize) -> String {
    match (writers, workload.in_flight / writers) {
        (1, 1) => "one writer".to_owned(),
        (_, 1) => format!("{writers} threads"),
        (1, records) => format!("one batch of {records}"),
        (_, records) => format!("{writers} batches of {records}"),
    }
}
