//! Groups on a real store, with requests that are short to write.

use std::{net::Ipv4Addr, time::Duration};

use bytes::BufMut;
use kafka_protocol::{
    ResponseError,
    messages::{
        join_group_request::JoinGroupRequestProtocol,
        offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic},
        sync_group_request::SyncGroupRequestAssignment,
        *,
    },
    protocol::{Encodable, StrBytes},
};
use stripelog_access::{AccessOptions, Gate, Principal};
use stripelog_engine::{Init, Store};
use stripelog_topics::{Settings, Topics};
use tempfile::TempDir;

use crate::groups::{self, Caller, GroupOptions, Groups, membership::Outcome};

pub fn name<T: From<StrBytes>>(name: &str) -> T {
    StrBytes::from(name.to_owned()).into()
}

pub fn outcome(code: i16) -> Outcome<()> {
    ResponseError::try_from_code(code).map_or(Ok(()), Err)
}

pub fn join_request(group: &str, topic: &str) -> JoinGroupRequest {
    let mut metadata = Vec::new();
    metadata.put_i16(0);
    let subscription = ConsumerProtocolSubscription::default().with_topics(vec![name(topic)]);
    subscription.encode(&mut metadata, 0).unwrap();
    let protocol = JoinGroupRequestProtocol::default().with_name(name("range"));
    JoinGroupRequest::default()
        .with_group_id(name(group))
        .with_session_timeout_ms(600_000)
        .with_protocol_type(name("consumer"))
        .with_protocols(vec![protocol.with_metadata(metadata.into())])
}

pub fn commit_request(group: &str, topic: &str, offset: i64) -> OffsetCommitRequest {
    let partition = OffsetCommitRequestPartition::default().with_committed_offset(offset);
    let topic = OffsetCommitRequestTopic::default().with_name(name(topic));
    OffsetCommitRequest::default()
        .with_group_id(name(group))
        .with_topics(vec![topic.with_partitions(vec![partition])])
}

/// It has the topics `a` and `b`, of one partition each.
pub struct Rig {
    pub groups: Groups,
    pub topics: Topics,
    pub gate: Gate,
    pub principal: Principal,
    folder: TempDir,
}

impl Rig {
    pub async fn new(options: GroupOptions) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Init::new(&folder).ssd_size(3 << 20).hdd_size(32 << 20).create().unwrap();
        Self::open(folder, options).await
    }

    async fn open(folder: TempDir, options: GroupOptions) -> Self {
        let store = Store::open(&folder).await.unwrap();
        let gate = Gate::open(store.clone(), AccessOptions::default()).await.unwrap();
        let topics = Topics::open(store, 10).await.unwrap();
        for topic in ["a", "b"] {
            topics.ensure(topic, 1, Settings::default()).await.unwrap();
        }
        let options = GroupOptions { initial_delay: Duration::ZERO, ..options };
        let groups = Groups::open(topics.clone(), options).await.unwrap();
        Self { groups, topics, principal: gate.anonymous().unwrap(), gate, folder }
    }

    pub async fn restart(self) -> Self {
        self.topics.store().close().await.unwrap();
        Self::open(self.folder, GroupOptions::default()).await
    }

    pub fn caller(&self, version: i16) -> Caller<'_> {
        let host = Ipv4Addr::LOCALHOST.into();
        Caller { principal: &self.principal, client_id: "test", host, version }
    }

    /// Joins a group that has no other member, and gives the member's id.
    pub async fn enter(&self, group: &str, topic: &str) -> Outcome<StrBytes> {
        let joined = groups::join(&self.groups, join_request(group, topic), self.caller(0)).await;
        outcome(joined.error_code)?;
        let share = SyncGroupRequestAssignment::default().with_member_id(joined.member_id.clone());
        let request = SyncGroupRequest::default()
            .with_group_id(name(group))
            .with_generation_id(joined.generation_id)
            .with_member_id(joined.member_id.clone())
            .with_assignments(vec![share.with_assignment("all".into())]);
        assert_eq!(groups::sync(&self.groups, request, self.caller(0)).await.assignment, "all");
        Ok(joined.member_id)
    }

    pub async fn leave(&self, group: &str, member: StrBytes) -> Outcome<()> {
        let request = LeaveGroupRequest::default().with_group_id(name(group));
        let left = groups::leave(&self.groups, request.with_member_id(member), self.caller(0));
        outcome(left.await.error_code)
    }

    pub async fn send_commit(&self, request: OffsetCommitRequest) -> Outcome<()> {
        let response = groups::commit_offsets(&self.groups, request, self.caller(9)).await;
        outcome(response.topics[0].partitions[0].error_code)
    }

    pub async fn commit(&self, group: &str, topic: &str, offset: i64) -> Outcome<()> {
        self.send_commit(commit_request(group, topic, offset)).await
    }

    /// All that the group has, as `TOPIC=OFFSET`.
    pub async fn offsets(&self, group: &str) -> Vec<String> {
        let request = OffsetFetchRequest::default().with_group_id(name(group)).with_topics(None);
        let topics = groups::fetch_offsets(&self.groups, request, self.caller(7)).await.topics;
        topics
            .iter()
            .map(|it| format!("{}={}", *it.name, it.partitions[0].committed_offset))
            .collect()
    }

    /// Every group, as `ID STATE`.
    pub fn list(&self) -> Vec<String> {
        let listed = groups::list(&self.groups, ListGroupsRequest::default(), self.caller(5));
        listed.groups.iter().map(|it| format!("{} {}", *it.group_id, it.group_state)).collect()
    }

    pub async fn delete(&self, group: &str) -> Outcome<()> {
        let request = DeleteGroupsRequest::default().with_groups_names(vec![name(group)]);
        outcome(groups::delete(&self.groups, request, self.caller(2)).await.results[0].error_code)
    }
}
