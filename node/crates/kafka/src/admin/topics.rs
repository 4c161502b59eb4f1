//! CreateTopics, CreatePartitions and DeleteTopics.

use std::sync::Arc;

use kafka_protocol::{
    ResponseError,
    messages::{
        CreatePartitionsRequest, CreatePartitionsResponse, CreateTopicsRequest,
        CreateTopicsResponse, DeleteTopicsRequest, DeleteTopicsResponse,
        create_partitions_request::CreatePartitionsTopic,
        create_partitions_response::CreatePartitionsTopicResult,
        create_topics_request::CreatableTopic,
        create_topics_response::{CreatableTopicConfigs, CreatableTopicResult},
        delete_topics_response::DeletableTopicResult,
    },
};
use stripelog_access::{Principal, Right};
use stripelog_topics::{Settings, TopicError, check_topic};
use uuid::Uuid;

use super::{
    config::{self, Changes},
    configs::source_of,
};
use crate::{
    directory::{Directory, authorize},
    metadata::name_of,
    refusal::{Refusal, Result, verdict},
};

/// Stands for the default count of partitions or replicas.
const UNSET: i32 = -1;

pub(crate) struct TopicAdmin {
    pub directory: Arc<Directory>,
    pub default_partitions: u32,
}

impl TopicAdmin {
    pub async fn create(
        &self,
        request: CreateTopicsRequest,
        principal: &Principal,
    ) -> CreateTopicsResponse {
        let mut response = CreateTopicsResponse::default();
        for asked in request.topics {
            let made = self.create_one(&asked, request.validate_only, principal).await;
            let (code, message) = verdict(&made);
            let answer = made.unwrap_or_default().with_name(asked.name);
            response.topics.push(answer.with_error_code(code).with_error_message(message));
        }
        response
    }

    async fn create_one(
        &self,
        asked: &CreatableTopic,
        is_dry_run: bool,
        principal: &Principal,
    ) -> Result<CreatableTopicResult> {
        let (topics, name) = (&self.directory.topics, asked.name.as_str());
        authorize(principal, Some(Right::Admin), name)?;
        check_topic(name).map_err(TopicError::from)?;
        if topics.get(name).is_some() {
            return Err(TopicError::Exists(name.to_owned()).into());
        }
        let width = self.width_of(asked)?;
        topics.check_room(width as usize)?;
        let mut changes = Changes::default();
        asked.configs.iter().try_for_each(|it| changes.set(&it.name, it.value.as_deref()))?;
        let answer = CreatableTopicResult::default().with_num_partitions(width as i32);
        let answer = answer.with_replication_factor(1);
        if is_dry_run {
            return Ok(answer);
        }
        let topic = topics.create(name, width, Settings::default()).await?;
        if !asked.configs.is_empty() {
            changes.apply(topics, &topic).await?;
        }
        let topic = topics.get(name).unwrap_or(topic);
        let configs = config::describe(topics.store(), &topic).await?.into_iter().map(|value| {
            let config = CreatableTopicConfigs::default().with_config_source(source_of(&value));
            config.with_name(value.name.into()).with_value(Some(value.text.into()))
        });
        Ok(answer.with_topic_id(self.directory.id_of(&topic)).with_configs(Some(configs.collect())))
    }

    /// Any replicas are accepted, on any brokers: the erasure code gives the durability.
    fn width_of(&self, asked: &CreatableTopic) -> Result<u32> {
        let mut numbers: Vec<_> = asked.assignments.iter().map(|it| it.partition_index).collect();
        numbers.sort_unstable();
        let (code, message) = match (asked.num_partitions, asked.replication_factor.into()) {
            (UNSET, UNSET) if !numbers.iter().copied().eq(0..numbers.len() as i32) => (
                ResponseError::InvalidReplicaAssignment,
                "number the partitions from 0, without gaps",
            ),
            (UNSET, UNSET) if !numbers.is_empty() => return Ok(numbers.len() as u32),
            _ if !numbers.is_empty() => {
                (ResponseError::InvalidRequest, "give either counts or an assignment, not both")
            }
            (_, ..=-2 | 0) => (
                ResponseError::InvalidReplicationFactor,
                "the replication factor must be 1 or more",
            ),
            (UNSET, _) => return Ok(self.default_partitions.max(1)),
            (width @ 1.., _) => return Ok(width as u32),
            _ => (ResponseError::InvalidPartitions, "a topic has at least one partition"),
        };
        Err(Refusal::new(code, message))
    }

    pub async fn grow(
        &self,
        request: CreatePartitionsRequest,
        principal: &Principal,
    ) -> CreatePartitionsResponse {
        let mut response = CreatePartitionsResponse::default();
        for asked in request.topics {
            let (code, message) =
                verdict(&self.grow_one(&asked, request.validate_only, principal).await);
            let answer = CreatePartitionsTopicResult::default().with_name(asked.name);
            response.results.push(answer.with_error_code(code).with_error_message(message));
        }
        response
    }

    async fn grow_one(
        &self,
        asked: &CreatePartitionsTopic,
        is_dry_run: bool,
        principal: &Principal,
    ) -> Result<()> {
        let topic = self.directory.named(principal, Some(Right::Admin), &asked.name)?;
        let Some(width) = u32::try_from(asked.count).ok().filter(|&it| it > topic.width()) else {
            let message = format!("the topic has {} partitions; ask for more", topic.width());
            return Err(Refusal::new(ResponseError::InvalidPartitions, message));
        };
        let assigned = asked.assignments.as_ref().map_or(0, Vec::len);
        if ![0, (width - topic.width()) as usize].contains(&assigned) {
            let message = "an assignment must have one entry for each new partition";
            return Err(Refusal::new(ResponseError::InvalidReplicaAssignment, message));
        }
        self.directory.topics.check_room(width as usize - topic.partitions.len())?;
        if !is_dry_run {
            self.directory.topics.grow(&topic.name, width).await?;
        }
        Ok(())
    }

    pub async fn delete(
        &self,
        request: DeleteTopicsRequest,
        principal: &Principal,
    ) -> DeleteTopicsResponse {
        let mut response = DeleteTopicsResponse::default();
        let mut asked: Vec<_> =
            request.topics.into_iter().map(|it| (it.name, it.topic_id)).collect();
        asked.extend(request.topic_names.into_iter().map(|name| (Some(name), Uuid::nil())));
        for (mut name, mut id) in asked {
            let text = name.as_ref().map_or("", |it| it);
            let found = self.directory.find(principal, Some(Right::Admin), text, id);
            let deleted = async {
                let topic = found?;
                (name, id) = (Some(name_of(&topic)), self.directory.id_of(&topic));
                Ok(self.directory.topics.delete(&topic.name).await?)
            };
            let (code, message) = verdict(&deleted.await);
            let answer = DeletableTopicResult::default().with_name(name).with_topic_id(id);
            response.responses.push(answer.with_error_code(code).with_error_message(message));
        }
        response
    }
}
