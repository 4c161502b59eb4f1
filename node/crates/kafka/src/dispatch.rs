//! Hands each request to the part that answers it.

use std::sync::Arc;

use kafka_protocol::messages::{ApiKey, BrokerId};
use prometheus_client::registry::Registry;
use stripelog_access::{Gate, Peer, Principal};
use stripelog_engine::Error;
use stripelog_topics::Topics;

use crate::{
    admin::{Configs, TopicAdmin, records},
    directory::{Directory, NODE_ID},
    fetch::Fetch,
    groups::{self, Caller, Groups},
    metadata::Metadata,
    metrics::Metrics,
    offsets,
    options::KafkaOptions,
    produce::{Produce, ProducerIds},
    refusal::Fault,
    wire::{Answer, Call},
};

/// The parts of a broker.
pub(crate) struct Parts {
    pub gate: Gate,
    pub metrics: Metrics,
    pub max_frame_bytes: usize,
    pub produce: Arc<Produce>,
    pub fetch: Fetch,
    directory: Arc<Directory>,
    metadata: Metadata,
    producer_ids: ProducerIds,
    topics: TopicAdmin,
    configs: Configs,
    groups: Groups,
}

impl Parts {
    pub async fn open(topics: Topics, gate: Gate, options: KafkaOptions) -> Result<Self, Error> {
        let (store, metrics) = (topics.store(), Metrics::new());
        let directory = Arc::new(Directory::new(topics.clone(), store.status().await?.id));
        let KafkaOptions { default_partitions, max_frame_bytes, max_producer_states, .. } = options;
        let produce =
            Produce::open(directory.clone(), gate.clone(), max_producer_states, metrics.clone());
        Ok(Self {
            produce: produce.await?,
            fetch: Fetch {
                directory: directory.clone(),
                gate: gate.clone(),
                metrics: metrics.clone(),
            },
            metadata: Metadata::new(directory.clone(), &options),
            producer_ids: ProducerIds::new(),
            topics: TopicAdmin { directory: directory.clone(), default_partitions },
            configs: Configs::new(directory.clone(), &options),
            groups: Groups::open(topics, options.groups).await?,
            max_frame_bytes,
            directory,
            gate,
            metrics,
        })
    }

    pub fn register(&self, registry: &mut Registry) {
        self.metrics.register(registry);
        self.groups.register(registry);
    }

    /// Answers a request that needs nothing of its connection.
    pub async fn answer(
        &self,
        mut call: Call,
        principal: &Principal,
        peer: &Peer,
    ) -> Result<Answer, Fault> {
        let Self { directory, metadata, topics, configs, groups, .. } = self;
        let (version, client_id) = (call.version, &std::mem::take(&mut call.client_id));
        let caller =
            Caller { principal, client_id, version, host: peer.address.ip().to_canonical() };
        macro_rules! answer {
            (|$request:ident| $response:expr) => {{
                let $request = call.decode().await?;
                let response = $response;
                call.answer(&response)
            }};
        }
        // For a request that waits for other clients, or for memory of its own.
        macro_rules! answer_unhurried {
            (|$request:ident| $response:expr) => {
                answer!(|$request| {
                    call.memory.shrink_to(0);
                    $response
                })
            };
        }
        let answer = match call.key {
            ApiKey::Metadata => answer!(|it| metadata.answer(it, version, principal, peer).await),
            ApiKey::DescribeCluster => {
                answer!(|it| metadata.describe_cluster(&it, principal, peer))
            }
            ApiKey::ListOffsets => answer_unhurried!(|it| {
                offsets::list(directory, &self.gate, it, version, principal).await
            }),
            ApiKey::OffsetForLeaderEpoch => {
                answer!(|it| offsets::of_epochs(directory, it, principal))
            }
            ApiKey::InitProducerId => answer!(|it| self.producer_ids.answer(&it)),

            ApiKey::CreateTopics => answer!(|it| topics.create(it, principal).await),
            ApiKey::CreatePartitions => answer!(|it| topics.grow(it, principal).await),
            ApiKey::DeleteTopics => answer!(|it| topics.delete(it, principal).await),
            ApiKey::DeleteRecords => answer!(|it| records::delete(directory, it, principal).await),
            ApiKey::DescribeLogDirs => answer!(|it| records::sizes(directory, it, principal).await),
            ApiKey::DescribeConfigs => answer!(|it| configs.describe(it, principal).await),
            ApiKey::AlterConfigs => answer!(|it| configs.alter(it, principal).await),
            ApiKey::IncrementalAlterConfigs => {
                answer!(|it| configs.alter_some(it, principal).await)
            }

            ApiKey::FindCoordinator => {
                let (host, port) = metadata.address_for(peer);
                answer!(|it| groups::find_coordinator(it, version, (BrokerId(NODE_ID), host, port)))
            }
            ApiKey::JoinGroup => answer_unhurried!(|it| groups::join(groups, it, caller).await),
            ApiKey::SyncGroup => answer_unhurried!(|it| groups::sync(groups, it, caller).await),
            ApiKey::Heartbeat => answer!(|it| groups::heartbeat(groups, it, caller)),
            ApiKey::LeaveGroup => answer!(|it| groups::leave(groups, it, caller).await),
            ApiKey::OffsetCommit => answer!(|it| groups::commit_offsets(groups, it, caller).await),
            ApiKey::OffsetFetch => answer!(|it| groups::fetch_offsets(groups, it, caller).await),
            ApiKey::OffsetDelete => answer!(|it| groups::delete_offsets(groups, it, caller).await),
            ApiKey::ListGroups => answer!(|it| groups::list(groups, it, caller)),
            ApiKey::DescribeGroups => answer!(|it| groups::describe(groups, it, caller)),
            ApiKey::DeleteGroups => answer!(|it| groups::delete(groups, it, caller).await),
            other => Err(Fault::Unsupported(other as i16, version)),
        };
        Ok(call.pay_for(answer?).await)
    }
}
