//! OffsetCommit, OffsetFetch and OffsetDelete.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kafka_protocol::{
    ResponseError,
    messages::{
        GroupId, OffsetCommitRequest, OffsetCommitResponse, OffsetDeleteRequest,
        OffsetDeleteResponse, OffsetFetchRequest, OffsetFetchResponse, TopicName,
        offset_commit_response::{OffsetCommitResponsePartition, OffsetCommitResponseTopic},
        offset_delete_response::{OffsetDeleteResponsePartition, OffsetDeleteResponseTopic},
        offset_fetch_response::{
            OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponsePartitions,
            OffsetFetchResponseTopic, OffsetFetchResponseTopics,
        },
    },
};
use stripelog_topics::Partition;

use super::fields::{claim, code, once_each, text};
use crate::groups::{
    clock::Now,
    coordinator::{Caller, Groups},
    membership::{Outcome, Profile, State},
    offsets::{Committed, Entry, Ledger, Place},
    options::{MAX_METADATA_BYTES, MAX_NAME_BYTES},
};

const FETCHES_IN_BATCHES_SINCE: i16 = 8;
const CONSUMER_PROTOCOL_TYPE: &str = "consumer";

fn locate(
    groups: &Groups,
    topic: &str,
    index: i32,
    caller: Caller,
) -> Outcome<(Place, Arc<Partition>)> {
    if !caller.may_read(topic) {
        return Err(ResponseError::TopicAuthorizationFailed);
    }
    let find = || groups.topics().get(topic)?.partitions.get(&index.try_into().ok()?).cloned();
    let partition = find().ok_or(ResponseError::UnknownTopicOrPartition)?;
    Ok(((topic.to_owned(), partition.number), partition))
}

pub async fn commit_offsets(
    groups: &Groups,
    request: OffsetCommitRequest,
    caller: Caller<'_>,
) -> OffsetCommitResponse {
    let now = Now::read();
    let admitted = admit_commit(groups, &request, caller, now);
    let mut entries = BTreeMap::new();
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.into_iter().map(|it| {
            let outcome = admitted.and_then(|()| {
                let (place, partition) = locate(groups, &topic.name, it.partition_index, caller)?;
                let metadata = it.committed_metadata.unwrap_or_default();
                if metadata.len() > MAX_METADATA_BYTES {
                    return Err(ResponseError::OffsetMetadataTooLarge);
                }
                let committed = Committed {
                    offset: it.committed_offset,
                    leader_epoch: it.committed_leader_epoch,
                    metadata: metadata.to_string(),
                    committed_s: now.unix_s,
                };
                Ok(entries.insert(place, Entry { committed, partition }))
            });
            OffsetCommitResponsePartition::default()
                .with_partition_index(it.partition_index)
                .with_error_code(code(&outcome))
        });
        let partitions = partitions.collect();
        OffsetCommitResponseTopic::default().with_partitions(partitions).with_name(topic.name)
    });
    let mut response = OffsetCommitResponse::default().with_topics(topics.collect());
    if let Err(error) = groups.offsets().commit(&request.group_id, entries).await {
        let partitions = response.topics.iter_mut().flat_map(|it| &mut it.partitions);
        partitions.filter(|it| it.error_code == 0).for_each(|it| it.error_code = error.code());
    }
    response
}

fn admit_commit(
    groups: &Groups,
    request: &OffsetCommitRequest,
    caller: Caller,
    now: Now,
) -> Outcome<()> {
    let (id, generation) = (&request.group_id, request.generation_id_or_member_epoch);
    if id.len() > MAX_NAME_BYTES {
        return Err(ResponseError::InvalidGroupId);
    }
    groups.authorize_member(id, &request.member_id, caller)?;
    let from = claim(&request.member_id, &request.group_instance_id);
    match groups.table().get_mut(id) {
        Some(group) => group.check_commit(from, generation, now.instant),
        None if generation < 0 => Ok(()),
        None => Err(ResponseError::IllegalGeneration),
    }
}

/// It shows only topics that the caller may read, so it asks for no right on the group.
pub async fn fetch_offsets(
    groups: &Groups,
    request: OffsetFetchRequest,
    caller: Caller<'_>,
) -> OffsetFetchResponse {
    // A consumer that is wrongly told of no offset skips to the end.
    let known = groups.offsets().refresh().await.or(Err(ResponseError::CoordinatorNotAvailable));
    let response = OffsetFetchResponse::default();
    if caller.version >= FETCHES_IN_BATCHES_SINCE {
        let mut is_first = once_each();
        let asked = request.groups.into_iter().filter(|it| is_first(it.group_id.clone()));
        let answers = asked.map(|group| {
            let topics =
                group.topics.map(|it| it.into_iter().map(|t| (t.name, t.partition_indexes)));
            fetch_group(groups, known, group.group_id, topics.map(Vec::from_iter), caller)
        });
        return response.with_groups(answers.collect());
    }
    let topics = request.topics.map(|it| it.into_iter().map(|t| (t.name, t.partition_indexes)));
    let group = fetch_group(groups, known, request.group_id, topics.map(Vec::from_iter), caller);
    let topics = group.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.into_iter().map(|it| {
            OffsetFetchResponsePartition::default()
                .with_partition_index(it.partition_index)
                .with_committed_offset(it.committed_offset)
                .with_committed_leader_epoch(it.committed_leader_epoch)
                .with_metadata(it.metadata)
                .with_error_code(it.error_code)
        });
        let partitions = partitions.collect();
        OffsetFetchResponseTopic::default().with_name(topic.name).with_partitions(partitions)
    });
    response.with_error_code(group.error_code).with_topics(topics.collect())
}

/// Without `topics`, it gives every offset that the caller may see.
fn fetch_group(
    groups: &Groups,
    known: Outcome<()>,
    id: GroupId,
    topics: Option<Vec<(TopicName, Vec<i32>)>>,
    caller: Caller,
) -> OffsetFetchResponseGroup {
    let mut is_first = once_each();
    let mut fetch = |ledger: &Ledger, name: TopicName, mut indexes: Vec<i32>| {
        indexes.retain(|&index| is_first((name.clone(), index)));
        let partitions = indexes.into_iter().map(|index| {
            let found = known.and_then(|()| match locate(groups, &name, index, caller) {
                Err(ResponseError::UnknownTopicOrPartition) => Ok(None),
                located => Ok(ledger.get(&id, &located?.0)),
            });
            let partition = OffsetFetchResponsePartitions::default().with_partition_index(index);
            match found {
                Ok(Some(committed)) => partition
                    .with_committed_offset(committed.offset)
                    .with_committed_leader_epoch(committed.leader_epoch)
                    .with_metadata(Some(text(&committed.metadata))),
                _ => partition.with_committed_offset(-1).with_error_code(code(&found)),
            }
        });
        OffsetFetchResponseTopics::default().with_partitions(partitions.collect()).with_name(name)
    };
    let topics = groups.offsets().look(|ledger| {
        let topics = topics.unwrap_or_else(|| {
            let places = ledger.places(&id);
            let topics = places.chunk_by(|a, b| a.0 == b.0).filter(|it| caller.may_read(&it[0].0));
            let indexes = |places: &[Place]| places.iter().map(|it| it.1.cast_signed()).collect();
            topics.map(|places| (TopicName(text(&places[0].0)), indexes(places))).collect()
        });
        topics.into_iter().map(|(name, indexes)| fetch(ledger, name, indexes)).collect()
    });
    OffsetFetchResponseGroup::default()
        .with_group_id(id)
        .with_error_code(code(&known))
        .with_topics(topics)
}

pub async fn delete_offsets(
    groups: &Groups,
    request: OffsetDeleteRequest,
    caller: Caller<'_>,
) -> OffsetDeleteResponse {
    let deleted = async {
        let subscribed = subscriptions(groups, &request.group_id, caller)?;
        let mut places = BTreeSet::new();
        let topics = request.topics.into_iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|it| {
                let located = locate(groups, &topic.name, it.partition_index, caller);
                let outcome =
                    located.and_then(|(place, _)| match subscribed.contains(&topic.name) {
                        true => Err(ResponseError::GroupSubscribedToTopic),
                        false => Ok(places.insert(place)),
                    });
                OffsetDeleteResponsePartition::default()
                    .with_partition_index(it.partition_index)
                    .with_error_code(code(&outcome))
            });
            let partitions = partitions.collect();
            OffsetDeleteResponseTopic::default().with_partitions(partitions).with_name(topic.name)
        });
        let topics = topics.collect();
        groups.offsets().delete(&request.group_id, |_| Ok(Vec::from_iter(places))).await?;
        Ok(topics)
    };
    let deleted = deleted.await;
    OffsetDeleteResponse::default()
        .with_error_code(code(&deleted))
        .with_topics(deleted.unwrap_or_default())
}

/// The topics whose offsets are in use.
fn subscriptions(groups: &Groups, id: &str, caller: Caller) -> Outcome<BTreeSet<TopicName>> {
    groups.authorize(id, caller)?;
    if !groups.exists(id) {
        return Err(ResponseError::GroupIdNotFound);
    }
    match groups.table().current(id, Now::read()).filter(|group| group.state() != State::Empty) {
        None => Ok(BTreeSet::new()),
        Some(group) if group.protocol_type() == CONSUMER_PROTOCOL_TYPE => {
            Ok(group.members().flat_map(Profile::topics).collect())
        }
        Some(_) => Err(ResponseError::NonEmptyGroup),
    }
}
