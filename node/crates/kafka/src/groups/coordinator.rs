//! The groups of a node, and who may use each.

use std::{net::IpAddr, sync::Arc};

use kafka_protocol::ResponseError;
use parking_lot::{Mutex, MutexGuard};
use prometheus_client::registry::Registry;
use stripelog_access::{Principal, Right};
use stripelog_engine::Error;
use stripelog_topics::Topics;
use tokio_util::task::AbortOnDropHandle;

use super::{
    clock::Now,
    lag::Lag,
    membership::{Awaited, Outcome, Profile},
    offsets::Offsets,
    options::GroupOptions,
    table::Table,
    upkeep,
};

/// Where a request comes from.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub principal: &'a Principal,
    pub client_id: &'a str,
    pub host: IpAddr,
    /// Of the request.
    pub version: i16,
}

impl Caller<'_> {
    pub(super) fn user(&self) -> &str {
        self.principal.name().unwrap_or_default()
    }

    pub(super) fn may_read(&self, topic: &str) -> bool {
        self.principal.may(Right::Read, topic)
    }

    /// A member that names no topics, as one that is no consumer, is its own user's business.
    fn may_join(&self, member: &Profile) -> bool {
        member.user == self.user() || self.may_read("") || {
            let topics = member.topics();
            !topics.is_empty() && topics.iter().all(|topic| self.may_read(topic))
        }
    }
}

pub struct Groups {
    topics: Topics,
    table: Arc<Mutex<Table>>,
    offsets: Offsets,
    _upkeep: AbortOnDropHandle<()>,
}

impl Groups {
    /// Finds the groups and offsets that are stored, and keeps their time until it is dropped.
    pub async fn open(topics: Topics, options: GroupOptions) -> Result<Self, Error> {
        let offsets = Offsets::open(topics.clone(), options.memory_bytes / 2).await?;
        let table = Table::load(topics.store().clone(), &options, Now::read()).await?;
        let table = Arc::new(Mutex::new(table));
        let upkeep = upkeep::run(table.clone(), offsets.clone(), options.retention);
        Ok(Self { topics, table, offsets, _upkeep: AbortOnDropHandle::new(tokio::spawn(upkeep)) })
    }

    /// Adds `consumer_lag` and `group_members`.
    pub fn register(&self, registry: &mut Registry) {
        let (table, offsets) = (self.table.clone(), self.offsets.clone());
        registry.register_collector(Box::new(Lag { table, offsets }));
    }

    pub(super) fn topics(&self) -> &Topics {
        &self.topics
    }

    pub(super) fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock()
    }

    pub(super) fn offsets(&self) -> &Offsets {
        &self.offsets
    }

    pub(super) fn exists(&self, id: &str) -> bool {
        self.offsets.look(|ledger| ledger.has(id)) || self.table().get(id).is_some()
    }

    /// A user may use a group if they may read every topic that it has offsets in, and every topic
    /// that other users' members subscribe to.
    pub(super) fn authorize(&self, id: &str, caller: Caller) -> Outcome<()> {
        let may_use = caller.may_read("")
            || caller.principal.may_somewhere(Right::Read)
                && self.offsets.look(|it| it.of(id).all(|((topic, _), _)| caller.may_read(topic)))
                && self.table().get(id).is_none_or(|it| it.members().all(|m| caller.may_join(m)));
        if may_use { Ok(()) } else { Err(ResponseError::GroupAuthorizationFailed) }
    }

    /// As [`Self::authorize`], but a member stays one whatever others add to its group later.
    pub(super) fn authorize_member(&self, id: &str, member: &str, caller: Caller) -> Outcome<()> {
        let is_own = |member: &Profile| member.user == caller.user();
        let is_member = self.table().get(id).and_then(|it| it.member(member)).is_some_and(is_own);
        if is_member { Ok(()) } else { self.authorize(id, caller) }
    }

    /// Waits for an answer, and then until a restart would not take it back.
    pub(super) async fn answer<T>(&self, id: &str, awaited: Awaited<T>) -> Outcome<T> {
        // Without an answer, a later request of the same member took its place.
        let answer = awaited.await.unwrap_or(Err(ResponseError::RebalanceInProgress))?;
        self.stored(id).await;
        Ok(answer)
    }

    /// Waits until the group is stored as it is now.
    pub(super) async fn stored(&self, id: &str) {
        let written = self.table().written(id);
        if let Some(written) = written {
            written.await;
        }
    }
}
