//! The command line, from the start of a process to its end.

mod support;

use std::{fs, process::ExitCode};

use anyhow::Result;
use criterion::Criterion;
use stripelog_benches::{
    data::text,
    program,
    scratch::{Scratch, Shape},
};

use crate::support::{measure, time};

const BULK_BYTES: usize = 256 << 20;
/// Too little for a bulk load, so it goes through the SSDs.
const SHORT_BYTES: usize = 16 << 20;
const LINE_BYTES: usize = 120;

fn appends(criterion: &mut Criterion, folder: &Scratch) -> Result<()> {
    let (store, input) = (folder.path(), folder.path().join("input.txt"));
    for (name, bytes) in
        [("a line", LINE_BYTES), ("a short file", SHORT_BYTES), ("bulk", BULK_BYTES)]
    {
        fs::write(&input, text(bytes))?;
        measure(criterion, &format!("append/{name}"), bytes, || {
            let taken = time(|| program::run("append", store, &[&"passing", &input]))?;
            program::run("delete", store, &[&"passing"])?;
            Ok(taken)
        });
    }
    program::run("append", store, &[&"kept", &input])
}

fn reads(criterion: &mut Criterion, state: &str, folder: &Scratch) {
    let (store, mut random) = (folder.path(), fastrand::Rng::with_seed(1));
    measure(criterion, &format!("{state}/scan"), BULK_BYTES, || {
        time(|| program::run("read", store, &[&"kept"]))
    });
    measure(criterion, &format!("{state}/seek by offset"), LINE_BYTES, || {
        let from = format!("--from={}", random.usize(..BULK_BYTES / LINE_BYTES / 2));
        time(|| program::run("read", store, &[&"kept", &from, &"--count=1"]))
    });
    measure(criterion, &format!("{state}/seek by time"), LINE_BYTES, || {
        time(|| program::run("read", store, &[&"kept", &"--since=yesterday", &"--count=1"]))
    });
}

fn main() -> Result<ExitCode> {
    if let Some(code) = program::take_over() {
        return Ok(code);
    }
    let criterion = &mut Criterion::default().configure_from_args();
    let folder = support::scratch(Shape::DEFAULT)?;
    appends(criterion, &folder)?;
    reads(criterion, "cold", &folder);
    folder.lose_hdds(2)?;
    reads(criterion, "degraded", &folder);
    criterion.final_summary();
    Ok(ExitCode::SUCCESS)
}
