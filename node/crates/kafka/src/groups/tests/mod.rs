//! What is stored of groups, their rights and their limits.

mod rig;

use std::{net::Ipv4Addr, time::Duration};

use futures_util::{FutureExt, future::join_all};
use kafka_protocol::{
    ResponseError::*,
    messages::{
        offset_delete_request::{OffsetDeleteRequestPartition, OffsetDeleteRequestTopic},
        *,
    },
    protocol::{Encodable, Message},
};
use parking_lot::Mutex;
use prometheus_client::{encoding::text::encode, registry::Registry};
use rig::{Rig, commit_request, join_request, name, outcome};
use stripelog_access::Peer;
use stripelog_engine::{NewEntry, Offset};
use stripelog_topics::Settings;

use crate::groups::{
    self, GroupOptions,
    clock::Now,
    offsets::{Committed, Entry},
    table::Table,
    upkeep,
};

#[tokio::test]
async fn members_and_offsets_outlast_a_restart_and_deleted_groups_do_not() {
    let rig = Rig::new(GroupOptions::default()).await;
    let member = rig.enter("g/é", "a").await.unwrap();
    let as_member = |offset| {
        let request = commit_request("g/é", "a", offset).with_generation_id_or_member_epoch(1);
        request.with_member_id(member.clone())
    };
    let commits = join_all((0..=50).map(|offset| rig.send_commit(as_member(offset)))).await;
    assert!(commits.iter().all(Result::is_ok));
    assert_eq!(rig.offsets("g/é").await, ["a=50"]);
    rig.commit("plain", "b", 7).await.unwrap();
    rig.leave("gone", rig.enter("gone", "a").await.unwrap()).await.unwrap();
    rig.commit("gone", "a", 1).await.unwrap();
    assert_eq!((rig.delete("gone").await, rig.delete("g/é").await), (Ok(()), Err(NonEmptyGroup)));

    let rig = rig.restart().await;
    assert_eq!(rig.list(), ["g/é Stable", "plain Empty"]);
    assert_eq!([rig.offsets("g/é").await, rig.offsets("plain").await], [["a=50"], ["b=7"]]);
    assert_eq!(rig.send_commit(as_member(51)).await, Ok(()));
    assert_eq!(rig.delete("gone").await, Err(GroupIdNotFound));
}

#[tokio::test]
async fn a_topic_that_is_made_again_has_no_offsets() {
    let rig = Rig::new(GroupOptions::default()).await;
    rig.commit("g", "a", 5).await.unwrap();
    let partition = rig.topics.get("a").unwrap().partitions[&0].clone();
    rig.topics.delete("a").await.unwrap();
    assert_eq!(rig.commit("g", "a", 6).await, Err(UnknownTopicOrPartition));
    rig.topics.create("a", 1, Settings::default()).await.unwrap();

    let late = (("a".to_owned(), 0), Entry { committed: Committed::default(), partition });
    assert!(rig.groups.offsets().commit("g", [late].into()).await.is_err());
    assert!(rig.offsets("g").await.is_empty());
    let rig = rig.restart().await;
    assert!(rig.offsets("g").await.is_empty() && rig.list().is_empty());
}

#[tokio::test]
async fn an_imported_offset_is_fetched_at_once() {
    let rig = Rig::new(GroupOptions::default()).await;
    let value = Committed { offset: 9, ..Committed::default() };
    let value = prost::Message::encode_to_vec(&value);
    rig.topics.store().put_key("stripelog/topic/a/0/offset/g", value).await.unwrap();
    rig.topics.refresh().await.unwrap();
    assert_eq!(rig.offsets("g").await, ["a=9"]);
}

#[tokio::test]
async fn a_repeated_commit_is_not_written_and_an_abandoned_one_still_shows() {
    let rig = Rig::new(GroupOptions::default()).await;
    assert!(rig.commit("g", "a", 5).now_or_never().is_none());
    rig.groups.offsets().delete("other", |_| Ok(Vec::new())).await.unwrap();
    assert_eq!(rig.offsets("g").await, ["a=5"]);
    assert_eq!(rig.commit("g", "a", 5).now_or_never(), Some(Ok(())));
}

#[tokio::test]
async fn offsets_that_members_use_cannot_be_deleted() {
    let rig = Rig::new(GroupOptions::default()).await;
    for topic in ["a", "b"] {
        rig.commit("g", topic, 1).await.unwrap();
    }
    rig.enter("g", "a").await.unwrap();
    let topics = ["a", "b"].map(|topic| {
        let partitions = vec![OffsetDeleteRequestPartition::default()];
        OffsetDeleteRequestTopic::default().with_name(name(topic)).with_partitions(partitions)
    });
    let request =
        OffsetDeleteRequest::default().with_group_id(name("g")).with_topics(topics.into());
    let response = groups::delete_offsets(&rig.groups, request, rig.caller(0)).await;
    let outcomes = response.topics.iter().map(|it| outcome(it.partitions[0].error_code));
    assert_eq!(Vec::from_iter(outcomes), [Err(GroupSubscribedToTopic), Ok(())]);
    assert_eq!(rig.restart().await.offsets("g").await, ["a=1"]);
}

#[tokio::test]
async fn idle_groups_give_way_only_when_their_room_is_needed() {
    let (options, now) = (GroupOptions { memory_bytes: 10_000, ..Default::default() }, Now::read());
    let rig = Rig::new(options).await;
    let expire = async |days: u64| {
        let table = Table::load(rig.topics.store().clone(), &options, now).await.unwrap();
        let (table, later) = (Mutex::new(table), Now { unix_s: now.unix_s + days * 86_400, ..now });
        upkeep::expire(&table, rig.groups.offsets(), options.retention, later).await;
        let slots = table.lock().iter().count();
        (slots, rig.offsets("idle").await.len(), rig.offsets("joined").await.len())
    };
    for group in ["idle", "joined"] {
        rig.commit(group, "a", 1).await.unwrap();
    }
    rig.leave("idle", rig.enter("idle", "a").await.unwrap()).await.unwrap();
    assert_eq!(expire(31).await, (1, 1, 1));

    rig.enter("joined", "a").await.unwrap();
    let mut wordy = commit_request("wordy", "a", 1);
    wordy.topics[0].partitions[0].committed_metadata = Some(name(&"x".repeat(3000)));
    rig.send_commit(wordy).await.unwrap();
    assert_eq!(expire(29).await, (1, 1, 1));
    assert_eq!(expire(31).await, (1, 0, 1));
    assert_eq!(rig.restart().await.list(), ["joined Stable"]);
}

#[tokio::test]
async fn a_store_that_has_stopped_is_not_taken_for_one_without_offsets() {
    let rig = Rig::new(GroupOptions::default()).await;
    rig.commit("g", "a", 5).await.unwrap();
    rig.topics.store().close().await.unwrap();
    assert_eq!(rig.offsets("g").await, ["a=5"]);
}

#[tokio::test]
async fn a_group_is_empty_as_soon_as_its_last_session_ends() {
    let rig = Rig::new(GroupOptions::default()).await;
    rig.enter("g", "a").await.unwrap();
    let now = Now::read();
    let later = Now { instant: now.instant + Duration::from_secs(600), ..now };
    assert!(rig.groups.table().current("g", later).unwrap().is_vacant());
    assert_eq!(rig.restart().await.list(), ["g Empty"]);
}

#[tokio::test]
async fn a_group_is_closed_to_users_who_cannot_read_its_topics() {
    let mut rig = Rig::new(GroupOptions::default()).await;
    rig.commit("offsets", "b", 1).await.unwrap();
    let member = rig.enter("members", "b").await.unwrap();
    rig.enter("shared", "a").await.unwrap();
    rig.gate.users().add("ann", "a long secret", &["read:a".parse().unwrap()]).await.unwrap();
    let address = (Ipv4Addr::LOCALHOST, 1).into();
    let peer = Peer { address, local_address: address, is_encrypted: true };
    rig.principal = rig.gate.check_password(&peer, "ann", b"a long secret").await.unwrap();

    for group in ["offsets", "members"] {
        assert_eq!(rig.enter(group, "a").await, Err(GroupAuthorizationFailed));
        assert_eq!(rig.commit(group, "a", 1).await, Err(GroupAuthorizationFailed));
        assert_eq!(rig.leave(group, member.clone()).await, Err(GroupAuthorizationFailed));
        assert_eq!(rig.delete(group).await, Err(GroupAuthorizationFailed));
        let request = DescribeGroupsRequest::default().with_groups(vec![name(group)]);
        let described = &groups::describe(&rig.groups, request, rig.caller(5)).groups[0];
        assert_eq!(outcome(described.error_code), Err(GroupAuthorizationFailed));
        assert!(described.members.is_empty() && rig.offsets(group).await.is_empty());
    }
    assert_eq!(rig.commit("own", "b", 1).await, Err(TopicAuthorizationFailed));
    assert_eq!(rig.commit("own", "a", 1).await, Ok(()));
    assert_eq!(rig.list(), ["own Empty", "shared Stable"]);
}

#[tokio::test]
async fn past_a_limit_only_what_is_new_is_refused() {
    let rig = Rig::new(GroupOptions { memory_bytes: 8000, ..GroupOptions::default() }).await;
    let ids: Vec<String> = (0..30).map(|number| number.to_string()).collect();
    let commits = join_all(ids.iter().map(|id| rig.commit(id, "a", 1))).await;
    assert_eq!((commits[0], commits[29]), (Ok(()), Err(InvalidCommitOffsetSize)));
    assert_eq!(rig.commit("1", "a", 2).await, Ok(()));
    rig.delete("10").await.unwrap();
    assert_eq!(rig.commit("29", "a", 1).await, Ok(()));
    let joins = join_all(ids.iter().map(|id| rig.enter(id, "a"))).await;
    assert!(joins[0].is_ok() && joins[29] == Err(GroupMaxSizeReached));

    let mut wordy = commit_request("29", "a", 1);
    wordy.topics[0].partitions[0].committed_metadata = Some(name(&"x".repeat(4097)));
    assert_eq!(rig.send_commit(wordy).await, Err(OffsetMetadataTooLarge));
    assert_eq!(rig.commit(&"x".repeat(513), "a", 1).await, Err(InvalidGroupId));
    let mut large = join_request("0", "a");
    large.protocols[0].metadata = vec![0; (1 << 20) + 1].into();
    let hasty = join_request("0", "a").with_session_timeout_ms(10);
    for (request, error) in [(large, InvalidRequest), (hasty, InvalidSessionTimeout)] {
        let response = groups::join(&rig.groups, request, rig.caller(9)).await;
        assert_eq!((outcome(response.error_code), &*response.member_id), (Err(error), ""));
    }
}

#[tokio::test]
async fn lag_counts_the_records_that_can_still_be_read() {
    let rig = Rig::new(GroupOptions::default()).await;
    let log = rig.topics.get("a").unwrap().partitions[&0].log.clone();
    for _ in 0..2 {
        log.append(NewEntry::new("x").records(5)).await.unwrap();
    }
    log.trim(Offset(5)).await.unwrap();
    for (group, offset) in [("behind", 1), ("say \"hi\"", 8), ("past", 99)] {
        rig.commit(group, "a", offset).await.unwrap();
    }
    let (mut registry, mut text) = (Registry::default(), String::new());
    rig.groups.register(&mut registry);
    encode(&mut text, &registry).unwrap();
    for (group, lag) in [("behind", 5), (r#"say \"hi\""#, 2), ("past", 0)] {
        let line = format!("consumer_lag{{group=\"{group}\",topic=\"a\",partition=\"0\"}} {lag}\n");
        assert!(text.contains(&line), "{text}");
    }
}

/// The encoder refuses a field that is set in a version that lacks it.
#[tokio::test]
async fn every_version_of_a_response_can_be_encoded() {
    async fn in_each_version<T: Message + Encodable>(respond: impl AsyncFn(i16) -> T) {
        for version in T::VERSIONS.min..=T::VERSIONS.max {
            respond(version).await.encode(&mut Vec::new(), version).unwrap();
        }
    }
    let rig = Rig::new(GroupOptions::default()).await;
    let groups = &rig.groups;
    rig.commit("g", "a", 1).await.unwrap();
    let join = join_request("g", "a").with_group_instance_id(Some(name("instance")));
    in_each_version(async |version| {
        let joined = groups::join(groups, join.clone(), rig.caller(version)).await;
        let sync = SyncGroupRequest::default()
            .with_group_id(name("g"))
            .with_member_id(joined.member_id.clone())
            .with_generation_id(joined.generation_id);
        in_each_version(async |it| groups::sync(groups, sync.clone(), rig.caller(it)).await).await;
        joined
    })
    .await;
    assert_eq!(rig.list(), ["g Stable"]);

    let describe = DescribeGroupsRequest::default().with_groups(vec![name("g"), name("none")]);
    in_each_version(async |it| groups::describe(groups, describe.clone(), rig.caller(it))).await;
    in_each_version(async |it| groups::list(groups, Default::default(), rig.caller(it))).await;
    let group = offset_fetch_request::OffsetFetchRequestGroup::default().with_group_id(name("g"));
    let fetch = OffsetFetchRequest::default().with_group_id(name("g")).with_topics(None);
    let fetch = fetch.with_groups(vec![group.with_topics(None)]);
    in_each_version(async |it| groups::fetch_offsets(groups, fetch.clone(), rig.caller(it)).await)
        .await;
    for key_type in 0..3 {
        let find = FindCoordinatorRequest::default().with_coordinator_keys(vec![name("g")]);
        let (find, node) = (find.with_key_type(key_type), (BrokerId(1), name("host"), 9092));
        in_each_version(async |it| groups::find_coordinator(find.clone(), it, node.clone())).await;
    }
}
