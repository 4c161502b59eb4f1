//! Making, finding, changing and deleting topics.

use std::time::Duration;

use kafka_protocol::{
    ResponseError::*,
    messages::{
        create_partitions_request::CreatePartitionsTopic,
        create_topics_request::{CreatableTopic, CreatableTopicConfig},
        delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic},
        describe_configs_request::DescribeConfigsResource,
        *,
    },
};
use stripelog_engine::Retention;

use super::{batches::*, client::*, rig::Rig};

type Pairs<'a> = &'a [(&'static str, &'static str)];

impl Client {
    pub async fn create(&mut self, topic: &str, width: i32, configs: Pairs<'_>) -> Outcome<()> {
        let configs = configs.iter().map(|&(name, value)| {
            CreatableTopicConfig::default().with_name(name.into()).with_value(Some(value.into()))
        });
        let topic = CreatableTopic::default().with_name(name(topic)).with_num_partitions(width);
        let topic = topic.with_replication_factor(3).with_configs(configs.collect());
        let request = CreateTopicsRequest::default().with_topics(vec![topic]);
        outcome(self.call(&request, 7).await.topics[0].error_code, ())
    }

    pub async fn grow(&mut self, topic: &str, width: i32) -> Outcome<()> {
        let topic = CreatePartitionsTopic::default().with_name(name(topic)).with_count(width);
        let request = CreatePartitionsRequest::default().with_topics(vec![topic]);
        outcome(self.call(&request, 3).await.results[0].error_code, ())
    }

    pub async fn delete(&mut self, topic: &str) -> Outcome<()> {
        let request = DeleteTopicsRequest::default().with_topic_names(vec![name(topic)]);
        outcome(self.call(&request, 5).await.responses[0].error_code, ())
    }

    pub async fn trim(&mut self, topic: &str, offset: i64) -> Outcome<i64> {
        let partitions = vec![DeleteRecordsPartition::default().with_offset(offset)];
        let topic =
            DeleteRecordsTopic::default().with_name(name(topic)).with_partitions(partitions);
        let response =
            self.call(&DeleteRecordsRequest::default().with_topics(vec![topic]), 2).await;
        let answer = &response.topics[0].partitions[0];
        outcome(answer.error_code, answer.low_watermark)
    }

    /// `None` deletes the value.
    pub async fn set(
        &mut self,
        topic: &'static str,
        name: &'static str,
        value: Option<&'static str>,
    ) -> Outcome<()> {
        use incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
        let config =
            AlterableConfig::default().with_name(name.into()).with_value(value.map(Into::into));
        let configs = vec![config.with_config_operation(value.is_none().into())];
        let resource = AlterConfigsResource::default().with_resource_type(2).with_configs(configs);
        let resources = vec![resource.with_resource_name(topic.into())];
        let request = IncrementalAlterConfigsRequest::default().with_resources(resources);
        outcome(self.call(&request, 1).await.responses[0].error_code, ())
    }

    /// The values that are not defaults.
    pub async fn chosen(&mut self, topic: &'static str) -> Outcome<Vec<String>> {
        let resource = DescribeConfigsResource::default().with_resource_type(2);
        let resources = vec![resource.with_resource_name(topic.into())];
        let request = DescribeConfigsRequest::default().with_resources(resources);
        let result = self.call(&request, 4).await.results.remove(0);
        let chosen = result.configs.into_iter().filter(|it| it.config_source == 1);
        outcome(
            result.error_code,
            chosen.map(|it| format!("{}={}", it.name, it.value.unwrap())).collect(),
        )
    }
}

#[tokio::test]
async fn a_topic_is_made_by_asking_for_it_unless_either_side_declines() {
    let rig = Rig::with(|it| it.kafka.default_partitions = 3).await;
    let mut client = rig.connect().await;
    let answer =
        client.call(&metadata_request("new").with_allow_auto_topic_creation(false), 12).await;
    assert_eq!(outcome(answer.topics[0].error_code, ()), Err(UnknownTopicOrPartition));
    let broker = &answer.brokers[0];
    assert_eq!(format!("{}:{}", broker.host, broker.port), rig.address.to_string());
    assert_eq!(client.metadata("new").await.unwrap().partitions.len(), 3);
    assert_eq!(client.metadata("a b").await, Err(InvalidTopicException));

    let advertise = Some("logs.example.com:19092".parse().unwrap());
    let rig =
        Rig::with(|it| (it.kafka.auto_create_topics, it.kafka.advertise) = (false, advertise));
    let answer = rig.await.connect().await.call(&metadata_request("new"), 1).await;
    assert_eq!(outcome(answer.topics[0].error_code, ()), Err(UnknownTopicOrPartition));
    assert_eq!((&*answer.brokers[0].host, answer.brokers[0].port), ("logs.example.com", 19092));
}

#[tokio::test]
async fn holes_among_partitions_are_filled_within_the_limit() {
    let rig = Rig::new().await;
    for log in ["some/2", "many/200", "absurd/2000000000"] {
        rig.topics.store().log(log).await.unwrap();
    }
    rig.topics.refresh().await.unwrap();
    let mut client = rig.connect().await;
    for (topic, listed, led) in [("some", 3, 3), ("many", 201, 1)] {
        let partitions = client.metadata(topic).await.unwrap().partitions;
        assert_eq!(partitions.len(), listed);
        assert_eq!(partitions.iter().filter(|it| it.error_code == 0).count(), led);
    }
    assert_eq!(client.metadata("absurd").await, Err(PolicyViolation));
}

#[tokio::test]
async fn a_topic_keeps_its_id_until_it_is_deleted() {
    let rig = Rig::new().await;
    let id = rig.connect().await.metadata("t").await.unwrap().topic_id;
    let rig = rig.restart().await;
    let mut client = rig.connect().await;
    client.grow("t", 2).await.unwrap();
    assert_eq!(client.metadata("t").await.unwrap().topic_id, id);
    let mut by_id = fetch_request("", &[0], 1000);
    by_id.topics[0].topic_id = id;
    for expected in [Ok(()), Err(UnknownTopicId)] {
        let code = client.call(&by_id, 15).await.responses[0].partitions[0].error_code;
        assert_eq!(outcome(code, ()), expected);
        client.delete("t").await.unwrap();
        assert_ne!(client.metadata("t").await.unwrap().topic_id, id);
    }
}

#[tokio::test]
async fn what_cannot_be_done_is_refused_and_changes_nothing() {
    let rig = Rig::new().await;
    let mut client = rig.connect().await;
    assert_eq!(client.create("t", 1, &[]).await, Err(TopicAlreadyExists));
    assert_eq!(client.create("a/b", 1, &[]).await, Err(InvalidTopicException));
    assert_eq!(client.create("new", 0, &[]).await, Err(InvalidPartitions));
    assert_eq!(client.create("new", i32::MAX, &[]).await, Err(PolicyViolation));
    for bad in [
        ("cleanup.policy", "compact"),
        ("cleanup.policy", "compact,delete"),
        ("message.timestamp.type", "LogAppendTime"),
        ("retention.ms", "7d"),
        ("retention.bytes", "-2"),
        ("retension.ms", "1"),
    ] {
        assert_eq!(client.create("new", 1, &[bad]).await, Err(InvalidConfig));
        assert_eq!(client.set("t", bad.0, Some(bad.1)).await, Err(InvalidConfig));
    }
    assert_eq!(client.grow("t", 1).await, Err(InvalidPartitions));
    assert_eq!(client.delete("new").await, Err(UnknownTopicOrPartition));
    assert_eq!((rig.topics.list().len(), client.chosen("t").await), (1, Ok(Vec::new())));
}

#[tokio::test]
async fn retention_reaches_every_partition_and_configurations_last() {
    let rig = Rig::new().await;
    let mut client = rig.connect().await;
    client.create("new", 2, &[("retention.ms", "60000"), ("segment.ms", "5")]).await.unwrap();
    client.set("new", "retention.bytes", Some("1000")).await.unwrap();
    client.set("new", "stripelog.index", Some("TRUE")).await.unwrap();
    client.grow("new", 3).await.unwrap();

    let rig = rig.restart().await;
    let mut client = rig.connect().await;
    for number in 0..3 {
        let retention = rig.partition("new", number).log.info().await.unwrap().retention;
        assert_eq!(retention, Retention { age: Some(Duration::from_secs(60)), bytes: Some(1000) });
    }
    assert_eq!(rig.topics.get("new").unwrap().settings.index, Some(true));
    client.set("new", "retention.ms", None).await.unwrap();
    let chosen = client.chosen("new").await.unwrap();
    assert_eq!(chosen, ["retention.bytes=1000", "stripelog.index=true", "segment.ms=5"]);

    let resource = alter_configs_request::AlterConfigsResource::default().with_resource_type(2);
    let resources = vec![resource.with_resource_name("new".into())];
    client.call(&AlterConfigsRequest::default().with_resources(resources), 2).await;
    assert_eq!(client.chosen("new").await.unwrap(), ["stripelog.index=true"]);
}

#[tokio::test]
async fn records_are_deleted_up_to_an_offset() {
    let rig = Rig::new().await;
    let mut client = rig.connect().await;
    client.produce("t", batch(["a", "b", "c"])).await.unwrap();
    for (offset, start) in [(4, Err(OffsetOutOfRange)), (2, Ok(2)), (1, Ok(2)), (-1, Ok(3))] {
        assert_eq!(client.trim("t", offset).await, start);
    }
}
