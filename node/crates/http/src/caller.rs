//! Who sent a request, and whether they may make it.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::FromRequestParts,
    http::{HeaderValue, StatusCode, header, request},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use stripelog_access::{Gate, LoginError, Peer, Principal, Right};
use stripelog_topics::check_topic;

use crate::{parts::Parts, refusal::Refusal};

/// A handler that asks for this runs only for a client that has logged in, or need not.
pub(crate) struct Caller {
    pub principal: Principal,
    gate: Gate,
}

impl FromRequestParts<Arc<Parts>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(
        request: &mut request::Parts,
        node: &Arc<Parts>,
    ) -> Result<Self, Refusal> {
        let gate = node.gate.clone();
        if let Some(principal) = gate.anonymous() {
            return Ok(Self { principal, gate });
        }
        let peer: &Peer = request.extensions.get().expect("the server adds it");
        let checked = match request.headers.get(header::AUTHORIZATION).and_then(basic) {
            Some((name, password)) => gate.check_password(peer, &name, password.as_bytes()).await,
            // A challenge would have a browser send the password in clear.
            None if !peer.is_private() => Err(LoginError::NeedsTls),
            None => {
                let cause = "give a user's name and password, by HTTP Basic authentication";
                return Err(Refusal::new(StatusCode::UNAUTHORIZED, cause));
            }
        };
        match checked {
            Ok(principal) => Ok(Self { principal, gate }),
            Err(cause @ LoginError::NeedsTls) => Err(Refusal::forbidden(cause)),
            Err(cause @ LoginError::Busy) => Err(Refusal::unavailable(cause)),
            Err(cause) => Err(Refusal::new(StatusCode::UNAUTHORIZED, cause)),
        }
    }
}

fn basic(header: &HeaderValue) -> Option<(String, String)> {
    let (_, encoded) =
        header.to_str().ok()?.split_once(' ').filter(|(it, _)| it.eq_ignore_ascii_case("basic"))?;
    let pair = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
    pair.split_once(':').map(|(name, password)| (name.to_owned(), password.to_owned()))
}

impl Caller {
    /// Checks the name, the right and the quotas, and counts the request.
    pub fn admit(&self, right: Right, topic: &str) -> Result<(), Refusal> {
        check_topic(topic)?;
        self.check(right, topic)?;
        self.gate.admit(&self.principal, right, topic).map_err(|pause| {
            let cause =
                format!("the user or the topic is past its quota; try again in {pause:.1?}");
            Refusal::new(StatusCode::TOO_MANY_REQUESTS, cause).retry_after(pause)
        })
    }

    pub fn check(&self, right: Right, topic: &str) -> Result<(), Refusal> {
        if self.principal.may(right, topic) { Ok(()) } else { Err(self.lacks(right, topic)) }
    }

    pub fn check_monitor(&self) -> Result<(), Refusal> {
        match self.principal.may(Right::Monitor, "") {
            true => Ok(()),
            false => Err(Refusal::forbidden(format!("{} lacks the right `monitor`", self.name()))),
        }
    }

    pub fn lacks(&self, right: Right, topic: &str) -> Refusal {
        Refusal::forbidden(format!("{} lacks the right `{right}` on {topic:?}", self.name()))
    }

    /// Gives how long the caller must now pause.
    pub fn charge(&self, right: Right, topic: &str, bytes: usize) -> Duration {
        self.gate.charge_bytes(Some(&self.principal), right, topic, bytes as u64)
    }

    fn name(&self) -> &str {
        self.principal.name().unwrap_or("an anonymous client")
    }
}
