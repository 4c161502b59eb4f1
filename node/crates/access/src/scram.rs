//! The server's side of a SCRAM exchange (RFC 5802), without channel binding.

use std::mem;

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use prometheus_client::metrics::counter::Counter;

use crate::{
    principal::{
        Claim, Directory,
        LoginError::{self, Malformed},
        Principal,
    },
    verifier::{Mechanism, random},
};

const MAX_MESSAGE_BYTES: usize = 4096;

/// One attempt to log in. Made by [`Gate::scram`](crate::Gate::scram).
pub struct Scram {
    mechanism: Mechanism,
    directory: Directory,
    failures: Counter,
    state: State,
}

/// What to send to the client next.
#[derive(Debug)]
pub enum ScramStep {
    /// Send this, and give its answer to [`Scram::step`].
    Challenge(Vec<u8>),
    /// Send this. The client has logged in.
    Done(Vec<u8>, Principal),
}

enum State {
    New,
    Challenged(Box<Challenged>),
    Over,
}

struct Challenged {
    claim: Claim,
    /// What came before the name in the first message, which the last must repeat.
    header: String,
    nonce: String,
    /// The two messages so far, as both sides sign them.
    transcript: String,
}

fn attribute<'a>(part: Option<&'a str>, name: &str) -> Result<&'a str, LoginError> {
    part.and_then(|it| it.strip_prefix(name))
        .ok_or(Malformed("an attribute is missing or out of place"))
}

impl Scram {
    pub(crate) fn new(mechanism: Mechanism, directory: Directory, failures: Counter) -> Self {
        Self { mechanism, directory, failures, state: State::New }
    }

    /// Takes the client's next message. It takes microseconds. After an error, the attempt is over.
    pub fn step(&mut self, message: &[u8]) -> Result<ScramStep, LoginError> {
        let message = str::from_utf8(message).ok().filter(|it| it.len() <= MAX_MESSAGE_BYTES);
        let step = match (mem::replace(&mut self.state, State::Over), message) {
            (State::Over, _) => Err(Malformed("the exchange is over")),
            (_, None) => Err(Malformed("it is too long, or not UTF-8")),
            (State::New, Some(first)) => self.challenge(first),
            (State::Challenged(challenged), Some(last)) => challenged.finish(self.mechanism, last),
        };
        step.inspect_err(|_| _ = self.failures.inc())
    }

    fn challenge(&mut self, first: &str) -> Result<ScramStep, LoginError> {
        let mut parts = first.splitn(3, ',');
        let (Some("n" | "y"), Some(role), Some(bare)) = (parts.next(), parts.next(), parts.next())
        else {
            return Err(Malformed("it must start with \"n,\", as channel binding is not offered"));
        };
        let mut parts = bare.split(',');
        // No user's name has a character that SCRAM escapes.
        let (name, client_nonce) = (attribute(parts.next(), "n=")?, attribute(parts.next(), "r=")?);
        if !role.is_empty() && role.strip_prefix("a=") != Some(name) {
            return Err(Malformed("a user cannot act as another"));
        }
        let claim = self.directory.claim(self.mechanism, name);
        let nonce = format!("{client_nonce}{}", BASE64.encode(random::<24>()));
        let (salt, iterations) = (BASE64.encode(&claim.verifier.salt), claim.verifier.iterations);
        let challenge = format!("r={nonce},s={salt},i={iterations}");
        let header = first[..first.len() - bare.len()].to_owned();
        let transcript = format!("{bare},{challenge}");
        self.state = State::Challenged(Box::new(Challenged { claim, header, nonce, transcript }));
        Ok(ScramStep::Challenge(challenge.into_bytes()))
    }
}

impl Challenged {
    fn finish(self, mechanism: Mechanism, last: &str) -> Result<ScramStep, LoginError> {
        let (signed, proof) = last.rsplit_once(",p=").ok_or(Malformed("it has no proof"))?;
        let proof = BASE64.decode(proof).map_err(|_| Malformed("its proof is not Base64"))?;
        let mut parts = signed.split(',');
        let (binding, nonce) = (attribute(parts.next(), "c=")?, attribute(parts.next(), "r=")?);
        // Before 2.6.1, librdkafka puts its own nonce in front once more.
        if binding != BASE64.encode(&self.header) || !nonce.ends_with(&self.nonce) {
            return Err(Malformed("it belongs to another exchange"));
        }
        let exchange = format!("{},{signed}", self.transcript);
        let signature = self.claim.verifier.countersign(mechanism, &exchange, &proof);
        let answer = format!("v={}", BASE64.encode(signature.ok_or(LoginError::Wrong)?));
        Ok(ScramStep::Done(answer.into_bytes(), self.claim.proven()?))
    }
}
