//! DeleteRecords, and DescribeLogDirs, from which tools learn how large partitions are.

use std::collections::{BTreeMap, HashSet};

use futures_util::future::join_all;
use kafka_protocol::{
    ResponseError,
    messages::{
        DeleteRecordsRequest, DeleteRecordsResponse, DescribeLogDirsRequest,
        DescribeLogDirsResponse, TopicName,
        delete_records_response::{DeleteRecordsPartitionResult, DeleteRecordsTopicResult},
        describe_log_dirs_response::{
            DescribeLogDirsPartition, DescribeLogDirsResult, DescribeLogDirsTopic,
        },
    },
};
use stripelog_access::{Principal, Right};
use stripelog_engine::Offset;
use stripelog_topics::{LogName, Partition};

use crate::{
    directory::{Directory, partition},
    refusal::{Refusal, Result},
};

const UP_TO_THE_END: i64 = -1;

pub(crate) async fn delete(
    directory: &Directory,
    request: DeleteRecordsRequest,
    principal: &Principal,
) -> DeleteRecordsResponse {
    let mut response = DeleteRecordsResponse::default();
    for asked in request.topics {
        let topic = &directory.named(principal, Some(Right::Admin), &asked.name);
        let answers = asked.partitions.iter().map(|asked| async move {
            let number = asked.partition_index;
            let answer = DeleteRecordsPartitionResult::default().with_partition_index(number);
            match async { trim(partition(topic, number)?, asked.offset).await }.await {
                Ok(start) => answer.with_low_watermark(start.0 as i64),
                Err(refusal) => answer.with_low_watermark(-1).with_error_code(refusal.code.code()),
            }
        });
        let answer = DeleteRecordsTopicResult::default().with_partitions(join_all(answers).await);
        response.topics.push(answer.with_name(asked.name));
    }
    response
}

/// Gives the log's new start.
async fn trim(partition: &Partition, before: i64) -> Result<Offset> {
    let before = match before {
        UP_TO_THE_END => partition.watch.offsets()?.end,
        0.. => Offset(before as u64),
        _ => return Err(Refusal::new(ResponseError::OffsetOutOfRange, "the offset is negative")),
    };
    partition.log.trim(before).await?;
    Ok(partition.watch.offsets()?.start)
}

pub(crate) async fn sizes(
    directory: &Directory,
    request: DescribeLogDirsRequest,
    principal: &Principal,
) -> DescribeLogDirsResponse {
    let result = DescribeLogDirsResult::default().with_log_dir("stripelog".into());
    let result = match sizes_by_topic(directory, request, principal).await {
        Ok(topics) => result.with_topics(topics),
        Err(refusal) => result.with_error_code(refusal.code.code()),
    };
    DescribeLogDirsResponse::default().with_results(vec![result])
}

async fn sizes_by_topic(
    directory: &Directory,
    request: DescribeLogDirsRequest,
    principal: &Principal,
) -> Result<Vec<DescribeLogDirsTopic>> {
    let logs = directory.topics.store().logs().await?;
    let asked: Option<HashSet<(&str, i32)>> = request.topics.as_ref().map(|topics| {
        let pairs = topics.iter().map(|it| it.partitions.iter().map(|&n| (it.topic.as_str(), n)));
        pairs.flatten().collect()
    });
    let mut topics = BTreeMap::<String, Vec<_>>::new();
    for log in logs {
        let Some(LogName { topic, partition }) = LogName::of_log(&log.name) else { continue };
        let number = partition as i32;
        let is_asked = asked.as_ref().is_none_or(|it| it.contains(&(topic.as_str(), number)));
        if is_asked && principal.may_see(&topic) {
            let size = DescribeLogDirsPartition::default().with_partition_index(number);
            topics.entry(topic).or_default().push(size.with_partition_size(log.bytes as i64));
        }
    }
    let topics = topics.into_iter().map(|(name, partitions)| {
        DescribeLogDirsTopic::default()
            .with_name(TopicName(name.into()))
            .with_partitions(partitions)
    });
    Ok(topics.collect())
}
