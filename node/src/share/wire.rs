//! Messages between two commands: a line of JSON that gives a length, and then that many bytes.

use std::io::{self, BufRead, ErrorKind, Read, Write};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::query::{Part, Query};

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Ask(Query),
    /// The holder hangs up once it has closed the store.
    GiveUp,
}

/// A connection that ends before `Answer` or `Failure` means that the holder has gone.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// Tells a holder at work from one that is stopped, or still opening the store.
    Begun,
    Part(Part),
    Answer(Value),
    Failure(String),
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
