//! Asks the process that holds the store.

use std::{env, io::BufReader, net::Shutdown};

use anyhow::{Context, Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::Value;

use super::{
    door::Holder,
    loan::Loan,
    wire::{self, Outcome, Reply, Request},
};
use crate::{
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
pub fn run(daemon: &Holder, loan: &Loan<'_>) -> Result<bool> {
    // The daemon sees the hang-up, and can still say its last words.
    let line = daemon.stream.try_clone()?;
    shutdown::on_request(move || drop(line.shutdown(Shutdown::Write)));
    let request = Request::Run(env::args_os().collect(), loan.console.surroundings().clone());
    match exchange(daemon, &request, &mut |_, _| Ok(()), Some(loan))? {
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
    loan: Option<&Loan<'_>>,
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
                let loan = loan.with_context(misunderstood)?;
                let outcome: Outcome = loan.carry_out(call, &bytes, stream).map_err(Into::into);
                // If it has gone, the next reply tells.
                let _ = wire::send(stream, &outcome, &[]);
            }
            Some(Reply::End(outcome)) => return Ok(Exchange::Answered(outcome?)),
        }
    }
}
