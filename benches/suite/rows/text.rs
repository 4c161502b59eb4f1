//! `stripelog append` and `read`, against the library with the same bytes.

use std::{cell::Cell, fs::File, io::Write};

use anyhow::{Result, ensure};
use stripelog_benches::{
    data, interrupt, program,
    sample::Sample,
    scratch::{self, Scratch, Shape},
};
use stripelog_engine::{Bytes, Store, Wait};

use super::contenders::size;
use crate::{
    findings::{Findings, Target},
    race::Race,
    settings::Settings,
};

/// The file is this much text, over and over.
const PIECE_BYTES: usize = 64 << 20;
const LOG: &str = "text/0";

pub fn text(settings: &Settings, findings: &mut Findings) -> Result<()> {
    let count = settings.text_size.div_ceil(PIECE_BYTES);
    let piece = Bytes::from(data::text(settings.text_size / count));
    let bytes = (piece.len() * count) as u64;
    let folder = Scratch::new(&settings.dir, Shape::DEFAULT)?;
    let path = folder.path().join("input.txt");
    let mut file = File::create(&path)?;
    (0..count).try_for_each(|_| interrupt::check().and_then(|()| Ok(file.write_all(&piece)?)))?;

    // Like a command, the library opens and closes the store within its time.
    let library = |work: &dyn Fn(&Store) -> Result<u64>| {
        Sample::of(|| {
            let store = folder.open()?;
            ensure!(work(&store)? == bytes, "the log is not as long as the file");
            store.close().wait()?;
            Ok(bytes)
        })
    };
    let command = |verb, arguments: &[&dyn AsRef<_>]| {
        let sample = Sample::of(|| program::run(verb, folder.path(), arguments).map(|()| bytes))?;
        // Its processor time is another process's.
        Ok(Sample { cpu: None, ..sample })
    };
    let has_log = Cell::new(false);
    let clear = || match has_log.replace(true) {
        true => program::run("delete", folder.path(), &[&LOG]),
        false => Ok(()),
    };

    // Each read finds the log of the append before it.
    let mut race = Race::new(settings);
    let append = race.enter("`stripelog append`", || {
        clear()?;
        command("append", &[&LOG, &path])
    })?;
    let read = race.enter_warm("`stripelog read`", || command("read", &[&LOG]));
    let library_append = race.enter_warm("the library, appending", || {
        clear()?;
        library(&|store| {
            // Long enough to bypass the SSDs, as the command's entries are.
            let entries = piece.chunks(2 * store.bypass_bytes()).map(|it| piece.slice_ref(it));
            let entries = std::iter::repeat_n(entries, count).flatten();
            Ok(scratch::fill(store, LOG, entries)?.info().wait()?.bytes)
        })
    });
    let library_read = race.enter_warm("the library, reading", || {
        library(&|store| scratch::scan(&store.open_log(LOG).wait()?))
    });
    let results = race.run(findings)?;
    for (verb, command, library) in
        [("append", append, library_append), ("read", read, library_read)]
    {
        let what = format!("{verb} of {} of text: time over the library's", size(bytes as usize));
        findings.check(what, Target::AtMost(1.5), results.lead(&library, [&command]));
    }
    Ok(())
}
