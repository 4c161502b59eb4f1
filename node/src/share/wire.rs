//! Messages between two processes: a line of JSON that gives a length, and then that many bytes.

use std::{
    ffi::OsString,
    io::{self, BufRead, ErrorKind, IoSlice, IoSliceMut, Read, Write},
    mem::MaybeUninit,
    os::{
        fd::{BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use rustix::{
    io::retry_on_intr,
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
    },
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    console::Surroundings,
    lines::Input,
    query::{Part, Query},
    terminal::{ClosedPipe, WrongUsage},
};

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Any holder answers it, and the next can go on where that one stopped.
    Ask(Query),
    /// A command line, which only the daemon runs.
    Run(Vec<OsString>, Surroundings),
    /// The holder hangs up once it has closed the store.
    GiveUp,
}

/// A connection that ends before `End` means that the holder has gone.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// Tells a holder at work from one that is stopped, or still opening the store.
    Begun,
    Part(Part),
    /// Goes with bytes for standard error.
    Show,
    /// The caller sends an [`Outcome`].
    Call(Call),
    End(Outcome),
}

/// The methods of a [`Console`](crate::console::Console) that only the caller can carry out.
#[derive(Debug, Serialize, Deserialize)]
pub enum Call {
    /// Goes with the bytes.
    Print,
    SyncOutput,
    CheckInput(OsString),
    /// The file comes before the outcome.
    OpenInput(Input),
    NewPassword,
    DeferInterruption,
}

pub type Outcome = Result<Value, Fault>;

/// As much of an error as the process that reports it needs.
#[derive(Debug, Serialize, Deserialize)]
pub enum Fault {
    ClosedPipe(ClosedPipe),
    WrongUsage(WrongUsage),
    Message(String),
}

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        let known = error.downcast().map(Self::ClosedPipe);
        let known = known.or_else(|error| error.downcast().map(Self::WrongUsage));
        known.unwrap_or_else(|error| Self::Message(format!("{error:#}")))
    }
}

impl From<Fault> for anyhow::Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::ClosedPipe(closed) => closed.into(),
            Fault::WrongUsage(wrong) => wrong.into(),
            Fault::Message(text) => Self::msg(text),
        }
    }
}

pub fn send(mut to: impl Write, message: &impl Serialize, pieces: &[&[u8]]) -> io::Result<()> {
    let bytes: usize = pieces.iter().map(|piece| piece.len()).sum();
    let mut head = serde_json::to_vec(&(message, bytes))?;
    head.push(b'\n');
    to.write_all(&head)?;
    pieces.iter().try_for_each(|piece| to.write_all(piece))
}

/// `None` if the other side went before the message was whole.
pub fn receive<T: DeserializeOwned>(
    from: &mut impl BufRead,
    bytes: &mut Vec<u8>,
) -> io::Result<Option<T>> {
    let mut whole_message = || {
        bytes.clear();
        from.read_until(b'\n', bytes)?;
        if bytes.last() != Some(&b'\n') {
            return Ok(None);
        }
        let (message, length): (T, u64) = serde_json::from_slice(bytes)?;
        bytes.clear();
        let received = from.take(length).read_to_end(bytes)?;
        io::Result::Ok((received as u64 == length).then_some(message))
    };
    match whole_message() {
        Err(error) if error.kind() == ErrorKind::ConnectionReset => Ok(None),
        outcome => outcome,
    }
}

/// Sends one byte, which carries the file if there is one.
pub fn send_file(to: &UnixStream, file: Option<BorrowedFd<'_>>) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if file.is_some() {
        control.push(SendAncillaryMessage::ScmRights(file.as_slice()));
    }
    retry_on_intr(|| sendmsg(to, &[IoSlice::new(b"\0")], &mut control, SendFlags::NOSIGNAL))?;
    Ok(())
}

pub fn receive_file(from: &UnixStream) -> io::Result<Option<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    retry_on_intr(|| {
        recvmsg(from, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)
    })?;
    Ok(control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    }))
}
