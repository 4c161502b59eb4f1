//! Ends the process early, with its store closed, whatever the main thread is blocked on.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicI32, Ordering::SeqCst},
    },
    thread,
};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rustix::{
    event::{PollFd, PollFlags, poll},
    io::retry_on_intr,
};
use signal_hook::{
    consts::{SIGINT, SIGPIPE, SIGTERM},
    flag,
    iterator::Signals,
    low_level::emulate_default_handler,
};
use stripelog_engine::{Store, Wait};

/// The signal that asked for the end, or 0.
static REQUEST: AtomicI32 = AtomicI32::new(0);
static IS_DEFERRED: AtomicBool = AtomicBool::new(false);
static IS_WATCHING: AtomicBool = AtomicBool::new(false);
static ON_REQUEST: Mutex<Option<Box<dyn FnOnce() + Send>>> = Mutex::new(None);
static STORE: Mutex<Option<Store>> = Mutex::new(None);

/// From now on, SIGINT or SIGTERM closes the store first. A second signal does not wait.
pub fn watch_signals() -> Result<()> {
    if IS_WATCHING.swap(true, SeqCst) {
        return Ok(());
    }
    let watch = || {
        let is_second = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, is_second.clone())?;
            flag::register(signal, is_second.clone())?;
        }
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        thread::Builder::new().spawn(move || signals.forever().next().map(request))
    };
    watch().map(drop).context("cannot watch for signals; raise the limits on files and threads")
}

/// Ends the process when nobody reads its output any more, without waiting for a write to fail.
pub fn watch_output() -> io::Result<()> {
    let watch = || {
        // With no events asked for, only an error or a hang-up ends the wait.
        let stdout = io::stdout();
        if retry_on_intr(|| poll(&mut [PollFd::new(&stdout, PollFlags::empty())], None)).is_ok() {
            request(SIGPIPE);
        }
    };
    thread::Builder::new().spawn(watch).map(drop)
}

/// Sets the store to close.
pub fn guard(store: Option<Store>) {
    *STORE.lock() = store;
}

/// Leaves the ending to a command that must tidy up first, and that polls [`is_requested`].
pub fn defer() {
    IS_DEFERRED.store(true, SeqCst);
}

/// Sets what is done first when the end is asked for.
pub fn on_request(action: impl FnOnce() + Send + 'static) {
    *ON_REQUEST.lock() = Some(Box::new(action));
}

pub fn is_requested() -> bool {
    REQUEST.load(SeqCst) != 0
}

/// For a command whose proper end is to be asked.
pub fn forget_request() {
    REQUEST.store(0, SeqCst);
}

/// Dies of the signal, so that a shell's loop stops too.
pub fn exit_if_requested() {
    match REQUEST.load(SeqCst) {
        0 => {}
        SIGPIPE => std::process::exit(0),
        signal => drop(emulate_default_handler(signal)),
    }
}

fn request(signal: i32) {
    REQUEST.store(signal, SeqCst);
    if let Some(action) = ON_REQUEST.lock().take() {
        action();
    }
    if IS_DEFERRED.load(SeqCst) {
        return;
    }
    let store = STORE.lock().clone();
    if let Some(Err(error)) = store.map(|store| store.close().wait()) {
        tracing::warn!("the store did not close cleanly: {error}");
    }
    exit_if_requested();
}
