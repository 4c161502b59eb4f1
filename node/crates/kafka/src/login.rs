//! SASL: who is at the other end of a connection.

use bytes::Bytes;
use kafka_protocol::{
    ResponseError,
    messages::{
        ApiKey, SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest,
        SaslHandshakeResponse,
    },
    protocol::StrBytes,
};
use stripelog_access::{Gate, Peer, Principal, Scram, ScramStep};

use crate::{
    refusal::{Fault, Refusal, Result, verdict},
    wire::{Answer, Call, Frame},
};

const PLAIN: &str = "PLAIN";
const SCRAM: [&str; 2] = ["SCRAM-SHA-256", "SCRAM-SHA-512"];

enum Stage {
    New,
    Plain,
    Scram(Box<Scram>),
    LoggedIn,
    Failed,
}

pub(crate) struct Login {
    gate: Gate,
    peer: Peer,
    stage: Stage,
    /// After a handshake of version 0, SASL's messages come in frames without a header.
    is_bare: bool,
    principal: Option<Principal>,
}

impl Login {
    pub fn new(gate: Gate, peer: Peer) -> Self {
        Self { principal: gate.anonymous(), gate, peer, stage: Stage::New, is_bare: false }
    }

    /// `None` until it has logged in, if it must.
    pub fn principal(&self) -> Option<&Principal> {
        self.principal.as_ref()
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.stage, Stage::Failed)
    }

    pub fn expects_bare_message(&self) -> bool {
        self.is_bare && matches!(self.stage, Stage::Plain | Stage::Scram(_))
    }

    pub async fn answer_bare(&mut self, frame: Frame) -> Result<Answer, Fault> {
        let mut answer = Answer::default();
        answer.append(self.step(&frame.bytes).await.map_err(|_| Fault::LoginFailed)?);
        Ok(answer)
    }

    /// Answers SaslHandshake or SaslAuthenticate.
    pub async fn answer(&mut self, mut call: Call) -> Result<Answer, Fault> {
        if call.key == ApiKey::SaslHandshake {
            let request: SaslHandshakeRequest = call.decode().await?;
            self.is_bare = call.version == 0;
            return call.answer(&self.shake_hands(&request.mechanism));
        }
        let request: SaslAuthenticateRequest = call.decode().await?;
        let outcome = self.step(&request.auth_bytes).await;
        let (code, message) = verdict(&outcome);
        let response = SaslAuthenticateResponse::default().with_error_code(code);
        call.answer(
            &response.with_error_message(message).with_auth_bytes(outcome.unwrap_or_default()),
        )
    }

    fn shake_hands(&mut self, mechanism: &str) -> SaslHandshakeResponse {
        let takes_plain = self.peer.is_private();
        let (stage, error) = match (&self.stage, mechanism.parse()) {
            (Stage::New, Ok(scram)) => (Stage::Scram(Box::new(self.gate.scram(scram))), None),
            (Stage::New, _) if mechanism == PLAIN && takes_plain => (Stage::Plain, None),
            (Stage::New, _) => (Stage::Failed, Some(ResponseError::UnsupportedSaslMechanism)),
            _ => (Stage::Failed, Some(ResponseError::IllegalSaslState)),
        };
        (self.stage, self.principal) = (stage, None);
        let offered = SCRAM.into_iter().chain(takes_plain.then_some(PLAIN));
        SaslHandshakeResponse::default()
            .with_error_code(error.map_or(0, |it| it.code()))
            .with_mechanisms(offered.map(StrBytes::from).collect())
    }

    async fn step(&mut self, message: &[u8]) -> Result<Bytes> {
        let failed = |error| Refusal::new(ResponseError::SaslAuthenticationFailed, error);
        let (reply, principal) = match std::mem::replace(&mut self.stage, Stage::Failed) {
            Stage::Plain => {
                (Vec::new(), self.gate.check_plain(&self.peer, message).await.map_err(failed)?)
            }
            Stage::Scram(mut scram) => match scram.step(message).map_err(failed)? {
                ScramStep::Done(reply, principal) => (reply, principal),
                ScramStep::Challenge(challenge) => {
                    self.stage = Stage::Scram(scram);
                    return Ok(challenge.into());
                }
            },
            _ => {
                return Err(Refusal::new(ResponseError::IllegalSaslState, "no login is under way"));
            }
        };
        (self.stage, self.principal) = (Stage::LoggedIn, Some(principal));
        Ok(reply.into())
    }
}
