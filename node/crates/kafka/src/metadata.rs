//! Tells clients where the broker is and which topics it has.

use std::{collections::HashSet, sync::Arc};

use kafka_protocol::{
    ResponseError,
    messages::{
        BrokerId, DescribeClusterRequest, DescribeClusterResponse, MetadataRequest,
        MetadataResponse, TopicName,
        describe_cluster_response::DescribeClusterBroker,
        metadata_request::MetadataRequestTopic,
        metadata_response::{
            MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
        },
    },
    protocol::StrBytes,
};
use stripelog_access::{Peer, Principal, Right};
use stripelog_topics::{Settings, Topic};

use crate::{
    directory::{Directory, LEADER_EPOCH, NODE_ID},
    options::{Endpoint, KafkaOptions},
    refusal::{Refusal, Result},
};

const BROKER: BrokerId = BrokerId(NODE_ID);
const BROKER_ENDPOINTS: i8 = 1;
/// The most missing partitions that are listed for one topic when they cannot be made.
const MAX_HOLES: usize = 1000;

// Kafka's operations, as bits.
const READ: i32 = 1 << 3;
const WRITE: i32 = 1 << 4;
const CREATE: i32 = 1 << 5;
const DELETE: i32 = 1 << 6;
/// Of the thing itself, and of its configuration.
const ALTER: i32 = 1 << 7 | 1 << 11;
const DESCRIBE: i32 = 1 << 8 | 1 << 10;
const CLUSTER_ACTION: i32 = 1 << 9;
const IDEMPOTENT_WRITE: i32 = 1 << 12;

pub(crate) struct Metadata {
    directory: Arc<Directory>,
    advertise: Option<Endpoint>,
    /// The partitions of a topic that is made by asking for it, if topics are.
    auto_width: Option<u32>,
}

impl Metadata {
    pub fn new(directory: Arc<Directory>, options: &KafkaOptions) -> Self {
        let auto_width = options.auto_create_topics.then_some(options.default_partitions);
        Self { directory, advertise: options.advertise.clone(), auto_width }
    }

    /// The host and port that `peer` is to connect to. What it reached once, it can reach again.
    pub fn address_for(&self, peer: &Peer) -> (StrBytes, i32) {
        let (host, port) = match &self.advertise {
            Some(Endpoint { host, port }) => (host.clone(), *port),
            None => (peer.local_address.ip().to_canonical().to_string(), peer.local_address.port()),
        };
        (host.into(), port.into())
    }

    pub async fn answer(
        &self,
        request: MetadataRequest,
        version: i16,
        principal: &Principal,
        peer: &Peer,
    ) -> MetadataResponse {
        let asked = request.topics.filter(|topics| version > 0 || !topics.is_empty());
        let may_create = request.allow_auto_topic_creation && asked.is_some();
        let asked = asked.unwrap_or_else(|| {
            let seen = self.directory.topics.list().into_iter();
            let seen = seen.filter(|topic| principal.may_see(&topic.name));
            seen.map(|it| MetadataRequestTopic::default().with_name(Some(name_of(&it)))).collect()
        });
        let (mut topics, mut described) = (Vec::new(), HashSet::new());
        for topic in asked {
            let found = self.find(&topic, may_create, principal).await;
            topics.push(match found {
                // Else a short request could ask for an answer of any length.
                Ok(found) if !described.insert(found.name.clone()) => continue,
                Ok(found) if request.include_topic_authorized_operations => self
                    .describe(&found)
                    .with_topic_authorized_operations(topic_operations(principal, &found.name)),
                Ok(found) => self.describe(&found),
                Err(refusal) => MetadataResponseTopic::default()
                    .with_error_code(refusal.code.code())
                    .with_topic_id(topic.topic_id)
                    .with_name(topic.name.or_else(|| (version < 12).then(TopicName::default))),
            });
        }
        let (host, port) = self.address_for(peer);
        let broker = MetadataResponseBroker::default().with_node_id(BROKER);
        let mut response = MetadataResponse::default()
            .with_brokers(vec![broker.with_host(host).with_port(port)])
            .with_cluster_id(Some(self.directory.store_id.to_string().into()))
            .with_controller_id(BROKER)
            .with_topics(topics);
        if request.include_cluster_authorized_operations {
            response.cluster_authorized_operations = cluster_operations(principal);
        }
        response
    }

    async fn find(
        &self,
        asked: &MetadataRequestTopic,
        may_create: bool,
        principal: &Principal,
    ) -> Result<Arc<Topic>> {
        let (topics, name) = (&self.directory.topics, asked.name.as_ref().map_or("", |it| it));
        let width = self.auto_width.filter(|_| may_create && principal.may(Right::Write, name));
        let topic = match (self.directory.find(principal, None, name, asked.topic_id), width) {
            (Err(Refusal { code: ResponseError::UnknownTopicOrPartition, .. }), Some(width)) => {
                topics.ensure(name, width, Settings::default()).await?
            }
            (found, _) => found?,
        };
        // The command line can leave numbers out, and clients cannot do with that.
        match topic.width() as usize - topic.partitions.len() {
            0 => Ok(topic),
            holes => match topics.grow(&topic.name, topic.width()).await {
                Err(_) if holes <= MAX_HOLES => Ok(topic),
                grown => Ok(grown?),
            },
        }
    }

    fn describe(&self, topic: &Topic) -> MetadataResponseTopic {
        let partitions = (0..topic.width()).map(|number| {
            let partition = MetadataResponsePartition::default()
                .with_partition_index(number as i32)
                .with_leader_epoch(LEADER_EPOCH)
                .with_replica_nodes(vec![BROKER]);
            match topic.partitions.contains_key(&number) {
                true => partition.with_leader_id(BROKER).with_isr_nodes(vec![BROKER]),
                false => partition
                    .with_leader_id(BrokerId(-1))
                    .with_error_code(ResponseError::LeaderNotAvailable.code()),
            }
        });
        MetadataResponseTopic::default()
            .with_name(Some(name_of(topic)))
            .with_topic_id(self.directory.id_of(topic))
            .with_partitions(partitions.collect())
    }

    pub fn describe_cluster(
        &self,
        request: &DescribeClusterRequest,
        principal: &Principal,
        peer: &Peer,
    ) -> DescribeClusterResponse {
        let mut response = DescribeClusterResponse::default();
        if request.endpoint_type != BROKER_ENDPOINTS {
            return response.with_error_code(ResponseError::MismatchedEndpointType.code());
        }
        if request.include_cluster_authorized_operations {
            response.cluster_authorized_operations = cluster_operations(principal);
        }
        let (host, port) = self.address_for(peer);
        let broker = DescribeClusterBroker::default().with_broker_id(BROKER);
        response
            .with_cluster_id(self.directory.store_id.to_string().into())
            .with_controller_id(BROKER)
            .with_brokers(vec![broker.with_host(host).with_port(port)])
    }
}

pub(crate) fn name_of(topic: &Topic) -> TopicName {
    TopicName(topic.name.clone().into())
}

fn topic_operations(principal: &Principal, topic: &str) -> i32 {
    let given =
        [(Right::Read, READ), (Right::Write, WRITE), (Right::Admin, CREATE | DELETE | ALTER)];
    let held = given.into_iter().filter(|(right, _)| principal.may(*right, topic));
    held.fold(DESCRIBE, |operations, (_, more)| operations | more)
}

fn cluster_operations(principal: &Principal) -> i32 {
    let of_admin = CREATE | ALTER | CLUSTER_ACTION;
    DESCRIBE | IDEMPOTENT_WRITE | if principal.may(Right::Admin, "") { of_admin } else { 0 }
}
