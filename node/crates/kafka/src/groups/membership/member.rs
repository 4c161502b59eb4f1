//! A member's session, and the requests of its that wait for an answer.

use std::time::{Duration, Instant};

use bytes::Bytes;
use kafka_protocol::ResponseError;
use tokio::sync::oneshot;

use super::profile::Profile;

pub type Outcome<T> = Result<T, ResponseError>;
pub type Reply<T> = oneshot::Sender<Outcome<T>>;
/// An answer that may have to wait for other members.
pub type Awaited<T> = oneshot::Receiver<Outcome<T>>;

/// The answer to a join.
#[derive(Debug)]
pub struct Joined {
    pub generation: i32,
    pub protocol: String,
    pub leader: String,
    /// Only the leader is told of them.
    pub members: Vec<Profile>,
    /// The leader is to watch the members' topics, but the assignment stands.
    pub skip_assignment: bool,
}

/// The answer to a sync.
#[derive(Debug)]
pub struct Assigned {
    pub protocol_type: String,
    pub protocol: String,
    pub assignment: Bytes,
}

/// Gives an answer to whoever waits for it, if anyone still does.
pub fn answer<T>(reply: &mut Option<Reply<T>>, outcome: Outcome<T>) {
    if let Some(reply) = reply.take() {
        let _ = reply.send(outcome);
    }
}

pub struct Member {
    pub profile: Profile,
    pub joining: Option<Reply<Joined>>,
    pub syncing: Option<Reply<Assigned>>,
    /// It has not asked for its assignment in this generation.
    pub owes_sync: bool,
    heard: Instant,
}

impl Member {
    pub fn new(profile: Profile, now: Instant) -> Self {
        Self { profile, joining: None, syncing: None, owes_sync: false, heard: now }
    }

    pub fn hear(&mut self, now: Instant) {
        self.heard = now;
    }

    /// A client sends no heartbeats while it waits for an answer, so waiting counts as one.
    pub fn is_alive(&mut self, now: Instant) -> bool {
        if self.joining.as_ref().is_some_and(|reply| !reply.is_closed())
            || self.syncing.as_ref().is_some_and(|reply| !reply.is_closed())
        {
            self.hear(now);
        }
        now < self.heard + Duration::from_millis(self.profile.session_timeout_ms.into())
    }

    /// Fails the requests that wait.
    pub fn refuse(&mut self, error: ResponseError) {
        answer(&mut self.joining, Err(error));
        answer(&mut self.syncing, Err(error));
    }
}
