//! Recovery after a crash, and the rebuild of a lost HDD. Each call gets a new store.

mod support;

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{ExitCode, Stdio},
    thread,
};

use anyhow::{Context, Result, ensure};
use criterion::Criterion;
use stripelog_benches::{
    data::text,
    program,
    scratch::{self, HDD_BYTES, Scratch, Shape},
};
use stripelog_engine::{DiskChange, Folder, NewDisk, Store, Tier, Wait};

use crate::support::{measure, time};

/// Less than starts a flush, so all of it is replayed.
const WAL_BYTES: usize = 16 << 20;
const STORED_BYTES: usize = 256 << 20;

/// A store whose writer was killed once `input` was acknowledged.
fn crashed(input: &[u8]) -> Result<Scratch> {
    let folder = support::scratch(Shape::DEFAULT)?;
    let mut command = program::command("append", folder.path())?;
    command.args(["log", "--acks"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut writer = command.spawn()?;
    let (mut pipe, acks) = writer.stdin.take().zip(writer.stdout.take()).context("no pipes")?;
    let end = input.iter().filter(|&&byte| byte == b'\n').count().to_string();
    // The pipe stays open, or the writer would close the store.
    let is_acknowledged = thread::scope(|scope| {
        scope.spawn(|| pipe.write_all(input));
        BufReader::new(acks).lines().map_while(Result::ok).any(|line| line == end)
    });
    writer.kill()?;
    writer.wait()?;
    ensure!(is_acknowledged, "the writer ended early");
    Ok(folder)
}

/// A store that has lost its first HDD, and a blank one.
fn degraded() -> Result<(Scratch, PathBuf)> {
    let folder = support::scratch(Shape::DEFAULT)?;
    scratch::fill(&folder.open()?, "log", scratch::records(8 << 20, STORED_BYTES))?;
    folder.lose_hdds(1)?;
    let spare = folder.path().join("spare");
    File::create_new(&spare)?.set_len(HDD_BYTES)?;
    Ok((folder, spare))
}

fn replace(store: &Store, scratch: &Scratch, spare: &Path) -> Result<()> {
    let (folder, status) = (Folder::read(scratch.path())?, store.status().wait()?);
    let old = status.disks.iter().find(|disk| disk.name.is_none()).context("none is lost")?.id;
    let enlisted = folder.enlist(&NewDisk::new(Tier::Hdd, spare).replaces(old), &status)?;
    store.change_disks(DiskChange::Replace { old, name: enlisted.name }).wait()?;
    Ok(store.rebuild().wait()?)
}

fn main() -> Result<ExitCode> {
    if let Some(code) = program::take_over() {
        return Ok(code);
    }
    let criterion = &mut Criterion::default().configure_from_args();
    let input = text(WAL_BYTES);
    measure(criterion, "recovery/library", WAL_BYTES, || {
        let folder = crashed(&input)?;
        time(|| folder.open())
    });
    measure(criterion, "recovery/command line", WAL_BYTES, || {
        let folder = crashed(&input)?;
        time(|| program::run("logs", folder.path(), &[]))
    });
    measure(criterion, "rebuild/library", STORED_BYTES, || {
        let (folder, spare) = degraded()?;
        let store = folder.open()?;
        time(|| replace(&store, &folder, &spare))
    });
    measure(criterion, "rebuild/command line", STORED_BYTES, || {
        let (folder, spare) = degraded()?;
        time(|| program::run("disk replace", folder.path(), &[&folder.hdd(0), &spare]))
    });
    criterion.final_summary();
    Ok(ExitCode::SUCCESS)
}
