//! Finds the topics and partitions that a request names, if its client has the right to.

use std::{collections::HashMap, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use kafka_protocol::ResponseError;
use parking_lot::Mutex;
use stripelog_access::{Principal, Right};
use stripelog_engine::StoreId;
use stripelog_topics::{Partition, Topic, TopicError, Topics, check_topic};
use uuid::Uuid;

use crate::refusal::{Refusal, Result};

/// The one broker of its cluster.
pub(crate) const NODE_ID: i32 = 1;
/// No other broker ever leads a partition.
pub(crate) const LEADER_EPOCH: i32 = 0;

struct ById {
    topics: HashMap<Uuid, Arc<Topic>>,
    is_outdated: BoxFuture<'static, ()>,
}

pub(crate) struct Directory {
    pub topics: Topics,
    pub store_id: StoreId,
    by_id: Mutex<ById>,
}

/// Fails unless `principal` has `right` on the topic `name`, or with `None`, may know of it.
pub(crate) fn authorize(principal: &Principal, right: Option<Right>, name: &str) -> Result<()> {
    if right.map_or_else(|| principal.may_see(name), |right| principal.may(right, name)) {
        return Ok(());
    }
    let message = format!("this takes the {} right on {name:?}", right.unwrap_or(Right::Read));
    Err(Refusal::new(ResponseError::TopicAuthorizationFailed, message))
}

pub(crate) fn partition(topic: &Result<Arc<Topic>>, number: i32) -> Result<&Arc<Partition>> {
    let topic = topic.as_ref().map_err(Refusal::clone)?;
    let found = u32::try_from(number).ok().and_then(|number| topic.partitions.get(&number));
    found.ok_or_else(|| {
        let message = format!("{:?} has no partition {number}", topic.name);
        Refusal::new(ResponseError::UnknownTopicOrPartition, message)
    })
}

impl Directory {
    pub fn new(topics: Topics, store_id: StoreId) -> Self {
        let by_id = ById { topics: HashMap::new(), is_outdated: async {}.boxed() };
        Self { topics, store_id, by_id: Mutex::new(by_id) }
    }

    /// The engine never gives a log's number to another, so a topic that is made again has a new
    /// id, and nothing needs to be stored.
    pub fn id_of(&self, topic: &Topic) -> Uuid {
        let oldest = topic.partitions.values().map(|it| it.log.number()).min();
        // Kafka reserves ids whose upper half is zero.
        Uuid::from_u64_pair(self.store_id.0 as u64 | 1, oldest.unwrap_or_default())
    }

    pub fn named(
        &self,
        principal: &Principal,
        right: Option<Right>,
        name: &str,
    ) -> Result<Arc<Topic>> {
        authorize(principal, right, name)?;
        self.topics.get(name).ok_or_else(|| match check_topic(name) {
            Ok(()) => TopicError::Unknown(name.to_owned()).into(),
            Err(bad) => TopicError::BadName(bad).into(),
        })
    }

    /// By `id` if the request has one, else by `name`.
    pub fn find(
        &self,
        principal: &Principal,
        right: Option<Right>,
        name: &str,
        id: Uuid,
    ) -> Result<Arc<Topic>> {
        if id.is_nil() {
            return self.named(principal, right, name);
        }
        let unknown = || Refusal::new(ResponseError::UnknownTopicId, "no topic has this id");
        // A refusal of rights would tell the name.
        let topic =
            self.with_id(id).filter(|it| principal.may_see(&it.name)).ok_or_else(unknown)?;
        authorize(principal, right, &topic.name).map(|()| topic)
    }

    fn with_id(&self, id: Uuid) -> Option<Arc<Topic>> {
        let mut by_id = self.by_id.lock();
        if tokio::task::unconstrained(&mut by_id.is_outdated).now_or_never().is_some() {
            let is_outdated = self.topics.changed().boxed();
            let topics = self.topics.list().into_iter().map(|it| (self.id_of(&it), it)).collect();
            *by_id = ById { topics, is_outdated };
        }
        by_id.topics.get(&id).cloned()
    }
}
