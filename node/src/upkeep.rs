//! Runs the store's long jobs to their end, and shows how far they have come.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use futures_channel::oneshot;
use futures_lite::FutureExt;
use stripelog_engine::{Scrubbed, Status, Store, Wait};

use crate::{console::Console, terminal};

const POLL: Duration = Duration::from_millis(200);
/// Where there is no bar, a job of hours should not be silent.
const LINE_EVERY: Duration = Duration::from_secs(30);

/// Gives back the space of what was trimmed, deleted or has expired.
pub fn tidy(store: &Store, console: &dyn Console) -> Result<()> {
    let _spinner = console.spinner("giving space back");
    store.tidy().wait().context("the change is made, but its space is not free yet")
}

pub fn scrub(store: &Store, console: &dyn Console) -> Result<Scrubbed> {
    watch(store, console, "scrubbed", |status| status.scrub.progress, store.scrub())
}

pub fn rebuild(store: &Store, console: &dyn Console) -> Result<()> {
    let progress =
        |status: Status| status.rebuild.map(|it| (it.done_bytes, it.done_bytes + it.left_bytes));
    watch(store, console, "rebuilt", progress, store.rebuild())
}

/// `progress` gives the bytes that are done, and all there are.
fn watch<T>(
    store: &Store,
    console: &dyn Console,
    verb: &'static str,
    progress: fn(Status) -> Option<(u64, u64)>,
    job: impl Future<Output = stripelog_engine::Result<T>>,
) -> Result<T> {
    let (is_running, has_ended) = mpsc::channel::<()>();
    let (interrupt, interruption) = oneshot::channel();
    let show = move || {
        let bar = console.progress(terminal::BYTES_BAR, None).with_prefix(format!("{verb} "));
        let mut last_line = Instant::now();
        while has_ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
            if let Err(cause) = console.check_interruption() {
                return drop(interrupt.send(cause));
            }
            let Some((done, all)) = store.status().wait().ok().and_then(progress) else { continue };
            bar.set_length(all);
            bar.set_position(done);
            if bar.is_hidden() && last_line.elapsed() >= LINE_EVERY {
                console.say(format_args!("{verb} {} of {}", ByteSize(done), ByteSize(all)));
                last_line = Instant::now();
            }
        }
    };
    let interrupted = async {
        // Without a thread the job is only not shown.
        let Ok(cause) = interruption.await else { return std::future::pending().await };
        Err(cause)
    };
    thread::scope(|scope| {
        let _ = thread::Builder::new().spawn_scoped(scope, show);
        let outcome = async { Ok(job.await?) }.or(interrupted).wait();
        drop(is_running);
        outcome
    })
}
