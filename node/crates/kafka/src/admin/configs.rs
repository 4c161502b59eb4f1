//! DescribeConfigs, AlterConfigs and IncrementalAlterConfigs.

use std::{collections::HashSet, sync::Arc};

use kafka_protocol::{
    ResponseError,
    messages::{
        AlterConfigsRequest, AlterConfigsResponse, DescribeConfigsRequest, DescribeConfigsResponse,
        IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse, alter_configs_response,
        describe_configs_response::{DescribeConfigsResourceResult, DescribeConfigsResult},
        incremental_alter_configs_response,
    },
};
use stripelog_access::{Principal, Right};
use tokio::sync::Mutex;

use super::config::{self, Changes, Kind, Value};
use crate::{
    directory::{Directory, NODE_ID},
    options::KafkaOptions,
    refusal::{Refusal, Result, verdict},
};

// Kinds of resource.
const TOPIC: i8 = 2;
const BROKER: i8 = 4;
// Where a value comes from.
const FROM_TOPIC: i8 = 1;
const FROM_FILE: i8 = 4;
const FROM_DEFAULT: i8 = 5;
// Operations on a value.
const SET: i8 = 0;
const DELETE: i8 = 1;
const APPEND: i8 = 2;

pub(super) fn source_of(value: &Value) -> i8 {
    if value.is_default { FROM_DEFAULT } else { FROM_TOPIC }
}

fn entry(name: &'static str, kind: Kind, text: String) -> DescribeConfigsResourceResult {
    let number = match kind {
        Kind::Flag => 1,
        Kind::Text | Kind::OneOf(_) => 2,
        Kind::Number => 5,
    };
    let entry = DescribeConfigsResourceResult::default().with_documentation(None);
    entry.with_name(name.into()).with_value(Some(text.into())).with_config_type(number)
}

pub(crate) struct Configs {
    directory: Arc<Directory>,
    of_broker: Vec<DescribeConfigsResourceResult>,
    /// Held through each change, which reads before it writes.
    turn: Mutex<()>,
}

impl Configs {
    pub fn new(directory: Arc<Directory>, options: &KafkaOptions) -> Self {
        let of_broker = [
            entry("auto.create.topics.enable", Kind::Flag, options.auto_create_topics.to_string()),
            entry("broker.id", Kind::Number, NODE_ID.to_string()),
            entry("default.replication.factor", Kind::Number, 1.to_string()),
            entry("delete.topic.enable", Kind::Flag, true.to_string()),
            entry("log.retention.bytes", Kind::Number, (-1).to_string()),
            entry("log.retention.ms", Kind::Number, (-1).to_string()),
            entry("message.max.bytes", Kind::Number, options.max_frame_bytes.to_string()),
            entry("num.partitions", Kind::Number, options.default_partitions.to_string()),
        ];
        let of_broker = of_broker.map(|it| it.with_read_only(true).with_config_source(FROM_FILE));
        Self { directory, of_broker: of_broker.into(), turn: Mutex::new(()) }
    }

    pub async fn describe(
        &self,
        request: DescribeConfigsRequest,
        principal: &Principal,
    ) -> DescribeConfigsResponse {
        let (mut response, mut seen) = (DescribeConfigsResponse::default(), HashSet::new());
        for asked in request.resources {
            let (kind, name) = (asked.resource_type, asked.resource_name);
            // Else a short request could ask for a very long answer.
            if !seen.insert((kind, name.clone())) {
                continue;
            }
            let entries = self.entries(kind, &name, principal).await;
            let (code, message) = verdict(&entries);
            let mut entries = entries.unwrap_or_default();
            if let Some(names) = asked.configuration_keys.filter(|names| !names.is_empty()) {
                entries.retain(|entry| names.contains(&entry.name));
            }
            let result = DescribeConfigsResult::default().with_configs(entries);
            let result = result.with_error_code(code).with_error_message(message);
            response.results.push(result.with_resource_type(kind).with_resource_name(name));
        }
        response
    }

    async fn entries(
        &self,
        kind: i8,
        name: &str,
        principal: &Principal,
    ) -> Result<Vec<DescribeConfigsResourceResult>> {
        match kind {
            TOPIC => {
                let topic = self.directory.named(principal, None, name)?;
                let values = config::describe(self.directory.topics.store(), &topic).await?;
                let entries = values.into_iter().map(|value| {
                    let source = source_of(&value);
                    entry(value.name, value.kind, value.text).with_config_source(source)
                });
                Ok(entries.collect())
            }
            BROKER if name.is_empty() || name == NODE_ID.to_string() => Ok(self.of_broker.clone()),
            _ => {
                let message = format!("only topics and broker {NODE_ID} have a configuration");
                Err(Refusal::new(ResponseError::InvalidRequest, message))
            }
        }
    }

    /// Replaces a topic's configuration.
    pub async fn alter(
        &self,
        request: AlterConfigsRequest,
        principal: &Principal,
    ) -> AlterConfigsResponse {
        let mut response = AlterConfigsResponse::default();
        for asked in request.resources {
            let changes = asked.configs.iter().try_fold(Changes::resetting(), |mut changes, it| {
                changes.set(&it.name, it.value.as_deref()).map(|()| changes)
            });
            let (kind, name) = (asked.resource_type, asked.resource_name);
            let (code, message) =
                verdict(&self.change(kind, &name, changes, request.validate_only, principal).await);
            let answer = alter_configs_response::AlterConfigsResourceResponse::default();
            let answer = answer.with_error_code(code).with_error_message(message);
            response.responses.push(answer.with_resource_type(kind).with_resource_name(name));
        }
        response
    }

    /// Changes the values that are named.
    pub async fn alter_some(
        &self,
        request: IncrementalAlterConfigsRequest,
        principal: &Principal,
    ) -> IncrementalAlterConfigsResponse {
        let mut response = IncrementalAlterConfigsResponse::default();
        for asked in request.resources {
            let changes = asked.configs.iter().try_fold(Changes::default(), |mut changes, it| {
                let value = match (it.config_operation, it.name.as_str()) {
                    // The one list can hold nothing but its default.
                    (SET, _) | (APPEND, "cleanup.policy") => it.value.as_deref(),
                    (DELETE, _) => None,
                    _ => {
                        let message = format!("{:?} can only be set or deleted", it.name);
                        return Err(Refusal::new(ResponseError::InvalidConfig, message));
                    }
                };
                changes.set(&it.name, value).map(|()| changes)
            });
            let (kind, name) = (asked.resource_type, asked.resource_name);
            let (code, message) =
                verdict(&self.change(kind, &name, changes, request.validate_only, principal).await);
            let answer =
                incremental_alter_configs_response::AlterConfigsResourceResponse::default();
            let answer = answer.with_error_code(code).with_error_message(message);
            response.responses.push(answer.with_resource_type(kind).with_resource_name(name));
        }
        response
    }

    async fn change(
        &self,
        kind: i8,
        name: &str,
        changes: Result<Changes>,
        is_dry_run: bool,
        principal: &Principal,
    ) -> Result<()> {
        if kind != TOPIC {
            let message = "only topics can be changed; the node's settings are in stripelog.toml";
            return Err(Refusal::new(ResponseError::InvalidRequest, message));
        }
        let _turn = self.turn.lock().await;
        let topic = self.directory.named(principal, Some(Right::Admin), name)?;
        match changes? {
            _ if is_dry_run => Ok(()),
            changes => changes.apply(&self.directory.topics, &topic).await,
        }
    }
}
