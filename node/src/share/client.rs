//! Asks the process that holds the store, and lends it this one's console.

use std::{
    env,
    ffi::OsStr,
    fs::File,
    io::{self, BufReader, IsTerminal},
    net::Shutdown,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    path::Path,
    thread,
};

use anyhow::{Context, Result, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::{Value, to_value};

use super::{
    door::Holder,
    wire::{self, Call, Outcome, Reply, Request},
};
use crate::{
    console::{Console, Own},
    lines::Input,
    query::{Query, Sink},
    shutdown, terminal,
};

const SILENCE: Timespec = Timespec { tv_sec: 3, tv_nsec: 0 };

/// How far a holder came.
enum Exchange {
    NotBegun,
    BrokenOff,
    Answered(Value),
}

/// `None` if the holder went before it had answered.
pub fn ask(holder: &Holder, query: &Query, sink: &mut Sink<'_>) -> Result<Option<Value>> {
    Ok(match exchange(holder, &Request::Ask(query.clone()), sink, None)? {
        Exchange::Answered(answer) => Some(answer),
        Exchange::NotBegun | Exchange::BrokenOff => None,
    })
}

/// Returns once the reader has closed the store.
pub fn take_over(reader: &Holder) -> Result<()> {
    exchange(reader, &Request::GiveUp, &mut |_, _| Ok(()), None).map(drop)
}

/// Has the daemon run this process's command. False if it went before it had begun.
pub fn run(daemon: &Holder, console: &Own) -> Result<bool> {
    // The daemon sees the hang-up, and can still say its last words.
    let line = daemon.stream.try_clone()?;
    shutdown::on_request(move || drop(line.shutdown(Shutdown::Write)));
    let request = Request::Run(env::args_os().collect(), console.surroundings().clone());
    match exchange(daemon, &request, &mut |_, _| Ok(()), Some(console))? {
        Exchange::NotBegun => Ok(false),
        Exchange::Answered(_) => Ok(true),
        Exchange::BrokenOff => bail!(
            "the daemon (process {}) went before the command was done; what it had acknowledged is \
             durable, and more may be: see `stripelog logs`",
            daemon.pid,
        ),
    }
}

fn exchange(
    holder: &Holder,
    request: &Request,
    sink: &mut Sink<'_>,
    console: Option<&Own>,
) -> Result<Exchange> {
    let Holder { stream, pid } = holder;
    let mut reached = Exchange::NotBegun;
    if wire::send(stream, request, &[]).is_err() {
        return Ok(reached);
    }
    if poll(&mut [PollFd::new(stream, PollFlags::IN)], Some(&SILENCE)) == Ok(0) {
        tracing::warn!("waiting for process {pid}, which is opening the store or is suspended");
    }
    let misunderstood =
        || format!("process {pid} holds the store and cannot be understood; wait for it to end");
    let (mut replies, mut bytes) = (BufReader::new(stream), Vec::new());
    loop {
        match wire::receive(&mut replies, &mut bytes).with_context(misunderstood)? {
            None => return Ok(reached),
            Some(Reply::Begun) => reached = Exchange::BrokenOff,
            Some(Reply::Part(part)) => sink(part, &[&bytes])?,
            Some(Reply::Show) => terminal::show(&String::from_utf8_lossy(&bytes)),
            Some(Reply::Call(call)) => {
                let console = console.with_context(misunderstood)?;
                let outcome: Outcome = carry_out(call, &bytes, console, stream).map_err(Into::into);
                // If it has gone, the next reply tells.
                let _ = wire::send(stream, &outcome, &[]);
            }
            Some(Reply::End(outcome)) => return Ok(Exchange::Answered(outcome?)),
        }
    }
}

fn carry_out(call: Call, bytes: &[u8], console: &Own, daemon: &UnixStream) -> Result<Value> {
    match call {
        Call::Print => console.print(bytes)?,
        Call::SyncOutput => console.sync_output()?,
        Call::DeferInterruption => console.defer_interruption(),
        Call::NewPassword => return Ok(console.new_password()?.into()),
        Call::CheckInput(path) => {
            check_is_named(&path)?;
            return Ok(to_value(console.check_input(Path::new(&path))?)?);
        }
        Call::OpenInput(input) => {
            let file = lend(&input);
            wire::send_file(daemon, file.as_ref().ok().map(AsFd::as_fd))?;
            file?;
        }
    }
    Ok(Value::Null)
}

/// Root may be calling a daemon that runs as another user, and lends it no more than was meant.
fn check_is_named(path: &OsStr) -> Result<()> {
    let is_named = path == Input::STDIN || env::args_os().any(|argument| argument == path);
    ensure!(is_named, "the daemon asked for {path:?}, which the command does not name");
    Ok(())
}

fn lend(input: &Input) -> Result<OwnedFd> {
    check_is_named(input.path().as_os_str())?;
    let file = input.open_at_once()?;
    if file.is_terminal() { relay(file) } else { Ok(file.into()) }
}

/// Ctrl-Z would not stop the daemon from reading a terminal, and so taking what is meant for the shell.
fn relay(mut terminal: File) -> Result<OwnedFd> {
    let (reader, mut writer) = io::pipe()?;
    let flags = rustix::fs::fcntl_getfl(&terminal)?;
    rustix::fs::fcntl_setfl(&terminal, flags - rustix::fs::OFlags::NONBLOCK)?;
    // Not by `io::copy`, whose splice would lock the pipe while it waits for the terminal.
    let mut copy = move || {
        let mut line = [0; 4096];
        while let bytes @ 1.. = io::Read::read(&mut terminal, &mut line)? {
            io::Write::write_all(&mut writer, &line[..bytes])?;
        }
        io::Result::Ok(())
    };
    thread::Builder::new().spawn(move || copy().ok())?;
    Ok(reader.into())
}
