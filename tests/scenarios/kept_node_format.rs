//! What the node of an earlier release stored must mean the same to every later one.
//!
//! As in `kept_format`, a released fixture is never made again. A new one comes from
//! `cargo test -p stripelog-tests make_the_nodes_fixture -- --ignored`.

use std::fs;

use kafka_protocol::{
    messages::{
        AlterConfigsRequest, DescribeConfigsRequest, DescribeGroupsRequest, GroupId,
        InitProducerIdRequest, JoinGroupRequest, OffsetCommitRequest, OffsetFetchRequest,
        ProduceRequest, SyncGroupRequest, TopicName,
        alter_configs_request::{AlterConfigsResource, AlterableConfig},
        describe_configs_request::DescribeConfigsResource,
        join_group_request::JoinGroupRequestProtocol,
        offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic},
        produce_request::{PartitionProduceData, TopicProduceData},
        sync_group_request::SyncGroupRequestAssignment,
    },
    records::{Compression, Record, RecordBatchEncoder, RecordEncodeOptions, TimestampType},
};
use serde_json::json;
use stripelog_engine::Bytes;

use crate::support::{Fixture, Node, Store, inventory, with_store};

const KIND: &str = "node";
const LATEST: u32 = 1;

const ANN: &str = "Authorization: Basic YW5uOnNlY3JldA==";
const TOPIC_RESOURCE: i8 = 2;
const OBJECT: &str = r#"{"time":"2027-01-02T10:00:00.123456Z","path":"/a/b.html","status":503,"big":18446744073709551617,"took":1.50,"tags":[true,null,{"城市":"北京市"}]}"#;

fn lines() -> String {
    (0..40).map(|number| format!("appended line {number}\n")).collect()
}

fn topic() -> TopicName {
    TopicName("mixed".into())
}

fn group() -> GroupId {
    GroupId("readers".into())
}

/// Sends the producer's first batch, and gives its offset.
fn produce(node: &Node, producer_id: i64) -> i64 {
    let record = Record {
        transactional: false,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: -1,
        producer_id,
        producer_epoch: 0,
        timestamp_type: TimestampType::Creation,
        offset: 0,
        sequence: 0,
        timestamp: 1_000_000,
        key: Some("its key".into()),
        value: Some("produced record".into()),
        headers: <_>::default(),
    };
    let mut batch = bytes::BytesMut::new();
    let options = RecordEncodeOptions { version: 2, compression: Compression::None };
    RecordBatchEncoder::encode(&mut batch, [&record], &options).unwrap();
    let data = vec![PartitionProduceData::default().with_records(Some(batch.freeze()))];
    let data = vec![TopicProduceData::default().with_name(topic()).with_partition_data(data)];
    let answer = node.ask_kafka(7, ProduceRequest::default().with_acks(-1).with_topic_data(data));
    answer.responses[0].partition_responses[0].base_offset
}

fn new_producer(node: &Node) -> i64 {
    node.ask_kafka(1, InitProducerIdRequest::default().with_transactional_id(None)).producer_id.0
}

fn check_records_and_index(store: &Store, node: &Node) {
    let all = format!("{}produced record\n{OBJECT}\nposted text\n", lines());
    assert_eq!(store.run("read s mixed").text(), all);
    let settings = &store.run("topic list s --json").json()[0];
    assert!(settings["compress"] == true && settings["index"] == true, "{settings}");

    let hit =
        |query: &str| store.run(&format!("search s mixed {query} --json")).json()["hits"].take();
    for query in ["status:>500", "b.html", "北京", "tags.城市:北京市"] {
        let time = "2027-01-02T10:00:00.123456Z";
        assert_eq!(
            hit(query),
            json!([{"partition": 0, "offset": 41, "time": time, "value": OBJECT}]),
            "{query}"
        );
    }
    let produced = &hit("produc*")[0];
    assert!(produced["key"] == "its key" && produced["time"] == "1970-01-01T00:16:40.000000Z");
    assert_eq!(hit("appended").as_array().unwrap().len(), 40);
    assert_eq!(node.metric("stripelog_index_records_total"), 0.0, "the index was built again");
}

fn check_kafkas_state(node: &Node, producer_id: i64) {
    assert_eq!(produce(node, producer_id), 40);
    assert!(new_producer(node) > producer_id);

    let fetch = OffsetFetchRequest::default().with_group_id(group()).with_topics(None);
    let committed = &node.ask_kafka(5, fetch).topics[0].partitions[0];
    assert_eq!((committed.committed_offset, committed.metadata.as_deref()), (7, Some("a note")));
    let groups =
        node.ask_kafka(0, DescribeGroupsRequest::default().with_groups(vec![group()])).groups;
    assert_eq!((&*groups[0].group_state, &*groups[0].protocol_data), ("Stable", "range"));
    assert_eq!(groups[0].members[0].member_assignment, "all of it");

    let resource = DescribeConfigsResource::default()
        .with_resource_type(TOPIC_RESOURCE)
        .with_resource_name(topic().0)
        .with_configuration_keys(Some(vec!["segment.ms".into()]));
    let configs =
        node.ask_kafka(1, DescribeConfigsRequest::default().with_resources(vec![resource]));
    assert_eq!(configs.results[0].configs[0].value.as_deref(), Some("12345"));
}

#[test]
fn every_fixture_is_served_whole() {
    for fixture in Fixture::all(KIND, LATEST) {
        let store = fixture.unpack();
        let node = store.serve();
        node.get("/api/topics").refused(401, "password");
        node.call("GET /api/topics/mixed/records", &[ANN]).answer().ok();
        assert_eq!(
            store.run("user list s --json").json(),
            json!([{"name": "ann", "rights": ["read:mix"]}])
        );
        store.run("user remove s ann").ok();

        check_records_and_index(&store, &node);
        check_kafkas_state(
            &node,
            fs::read_to_string(store.path("producer")).unwrap().parse().unwrap(),
        );
    }
}

fn join_and_commit(node: &Node) {
    let protocol = JoinGroupRequestProtocol::default().with_name("range".into());
    let join = JoinGroupRequest::default()
        .with_group_id(group())
        .with_session_timeout_ms(30 * 60_000)
        .with_rebalance_timeout_ms(60_000)
        .with_protocol_type("consumer".into())
        .with_protocols(vec![protocol]);
    let joined = node.ask_kafka(3, join);
    let share = SyncGroupRequestAssignment::default()
        .with_member_id(joined.member_id.clone())
        .with_assignment(Bytes::from("all of it"));
    let sync = SyncGroupRequest::default()
        .with_group_id(group())
        .with_generation_id(joined.generation_id)
        .with_member_id(joined.member_id.clone())
        .with_assignments(vec![share]);
    assert_eq!(node.ask_kafka(1, sync).error_code, 0);

    let offset = OffsetCommitRequestPartition::default()
        .with_committed_offset(7)
        .with_committed_metadata(Some("a note".into()));
    let offsets =
        OffsetCommitRequestTopic::default().with_name(topic()).with_partitions(vec![offset]);
    let commit = OffsetCommitRequest::default()
        .with_group_id(group())
        .with_generation_id_or_member_epoch(joined.generation_id)
        .with_member_id(joined.member_id)
        .with_topics(vec![offsets]);
    assert_eq!(node.ask_kafka(5, commit).topics[0].partitions[0].error_code, 0);
}

#[test]
#[ignore = "it overwrites the fixture"]
fn make_the_nodes_fixture() {
    let store = Store::tiny();
    let node = store.serve();
    store.run("topic create s mixed").ok();
    let config =
        AlterableConfig::default().with_name("segment.ms".into()).with_value(Some("12345".into()));
    let resource = AlterConfigsResource::default()
        .with_resource_type(TOPIC_RESOURCE)
        .with_resource_name(topic().0)
        .with_configs(vec![config]);
    node.ask_kafka(1, AlterConfigsRequest::default().with_resources(vec![resource]));
    store.run("topic set s mixed --compress on --index on").ok();

    store.append("mixed", lines());
    let producer_id = new_producer(&node);
    produce(&node, producer_id);
    store.write("producer", producer_id.to_string());
    let body = format!("{OBJECT}\nposted text\n");
    node.post("/api/topics/mixed/records", &["Content-Type: application/x-ndjson"], body).ok();
    join_and_commit(&node);
    store.start("user add s ann read:mix").feed(b"secret").ok();
    // A search waits for the index, which the stop then saves.
    store.run("search s mixed posted").ok();
    node.stop();

    let inventory = with_store(store.path("s"), inventory);
    for part in ["tag 2", "tag 3", "tag 4", "blob stripelog/topic/mixed/0/index/"] {
        assert!(inventory.contains(part), "{inventory}");
    }
    let mut packer = Fixture::packer(&store);
    packer.append_path_with_name(store.path("producer"), "producer").unwrap();
    Fixture::numbered(KIND, LATEST).save(packer);
}
