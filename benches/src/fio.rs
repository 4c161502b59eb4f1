//! What the disks can do, according to fio.

use std::{path::PathBuf, process::Command, time::Duration};

use anyhow::{Context, Result};

use crate::{sample::Sample, tool};

/// Requests of 1 MiB in flight on each disk.
const DEPTH: usize = 4;

/// Which way the bytes go.
#[derive(Clone, Copy)]
pub enum Direction {
    /// From the disks.
    Read,
    /// To the disks, **over what they hold**.
    Write,
}

/// Moves 1 MiB at a time, directly and in order, on all of `disks` at once.
pub fn run(disks: &[PathBuf], direction: Direction, duration: Duration) -> Result<Sample> {
    let direction = match direction {
        Direction::Read => "read",
        Direction::Write => "write",
    };
    let names: Vec<_> = disks.iter().map(|it| it.to_string_lossy().replace(':', "\\:")).collect();
    let report = tool::run(
        Command::new("fio")
            // Huge pages, as Stripelog has. A virtual disk can be several times faster with them.
            .env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
            .args(["--name=disks", "--output-format=json", "--ioengine=libaio", "--direct=1"])
            .args(["--bs=1M", "--time_based", "--end_fsync=1", "--allow_file_create=0"])
            .arg(format!("--rw={direction}"))
            .arg(format!("--iodepth={}", DEPTH * disks.len()))
            .arg(format!("--runtime={}ms", duration.as_millis().max(1)))
            .arg(format!("--filename={}", names.join(":"))),
    )?;
    // Its remarks come first.
    let report: serde_json::Value = serde_json::from_str(&report[report.find('{').unwrap_or(0)..])?;
    let figure = |name: &str| {
        report["jobs"][0][direction][name].as_u64().with_context(|| format!("fio gave no {name}"))
    };
    let elapsed = Duration::from_millis(figure("runtime")?);
    Ok(Sample { user_bytes: figure("io_bytes")?, elapsed, ..Sample::default() })
}
