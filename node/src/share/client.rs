//! Asks the process that holds the store.

use std::io::BufReader;

use anyhow::{Context, Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::Value;

use super::{
    door::Holder,
    wire::{self, Reply, Request},
};
use crate::query::{Query, Sink};

const SILENCE: Timespec = Timespec { tv_sec: 3, tv_nsec: 0 };

/// `None` if the holder went before it had answered.
pub fn ask(holder: Holder, query: &Query, sink: &mut Sink<'_>) -> Result<Option<Value>> {
    exchange(holder, &Request::Ask(query.clone()), sink)
}

/// Returns once the reader has closed the store.
pub fn take_over(reader: Holder) -> Result<()> {
    exchange(reader, &Request::GiveUp, &mut |_, _| Ok(())).map(drop)
}

fn exchange(holder: Holder, request: &Request, sink: &mut Sink<'_>) -> Result<Option<Value>> {
    let Holder { stream, pid } = holder;
    if wire::send(&stream, request, &[]).is_err() {
        return Ok(None);
    }
    if poll(&mut [PollFd::new(&stream, PollFlags::IN)], Some(&SILENCE)) == Ok(0) {
        tracing::warn!("waiting for process {pid}, which is opening the store or is suspended");
    }
    let (mut replies, mut bytes) = (BufReader::new(stream), Vec::new());
    loop {
        let reply = wire::receive(&mut replies, &mut bytes).with_context(|| {
            format!("process {pid} holds the store and cannot be understood; wait for it to end")
        })?;
        match reply {
            None => return Ok(None),
            Some(Reply::Begun) => {}
            Some(Reply::Part(part)) => sink(part, &[&bytes])?,
            Some(Reply::Answer(answer)) => return Ok(Some(answer)),
            Some(Reply::Failure(message)) => bail!(message),
        }
    }
}
