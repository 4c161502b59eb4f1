//! What is known of a member, in the form in which it is stored.

use std::collections::BTreeSet;

use bytes::Bytes;
use kafka_protocol::{
    messages::{ConsumerProtocolSubscription, TopicName},
    protocol::Decodable,
};
use prost::Message;

/// What a member takes in memory beside its strings and bytes, roughly.
pub const MEMBER_BYTES: usize = 512;
const PROTOCOL_BYTES: usize = 96;

/// A way to share out the work, such as an assignor, and what a member tells the leader for it.
#[derive(Clone, PartialEq, Message)]
pub struct Protocol {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub metadata: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct Profile {
    #[prost(string, tag = "1")]
    pub id: String,
    /// A static member has one, and keeps it when it is restarted.
    #[prost(string, optional, tag = "2")]
    pub instance: Option<String>,
    #[prost(string, tag = "3")]
    pub client_id: String,
    #[prost(string, tag = "4")]
    pub host: String,
    #[prost(string, tag = "5")]
    pub user: String,
    #[prost(uint32, tag = "6")]
    pub session_timeout_ms: u32,
    #[prost(uint32, tag = "7")]
    pub rebalance_timeout_ms: u32,
    /// In order of preference.
    #[prost(message, repeated, tag = "8")]
    pub protocols: Vec<Protocol>,
    #[prost(bytes = "bytes", tag = "9")]
    pub assignment: Bytes,
}

impl Profile {
    pub fn metadata(&self, protocol: &str) -> Option<&Bytes> {
        self.protocols.iter().find(|it| it.name == protocol).map(|it| &it.metadata)
    }

    pub fn protocol_names(&self) -> impl Iterator<Item = &str> {
        self.protocols.iter().map(|it| it.name.as_str())
    }

    /// The topics that it subscribes to, if it is a consumer.
    pub fn topics(&self) -> BTreeSet<TopicName> {
        let topics = |protocol: &Protocol| {
            // A version comes first, and every version begins as the first one does.
            let mut fields = protocol.metadata.get(size_of::<i16>()..)?;
            Some(ConsumerProtocolSubscription::decode(&mut fields, 0).ok()?.topics)
        };
        self.protocols.iter().filter_map(topics).flatten().map(TopicName).collect()
    }

    pub fn memory_bytes(&self) -> usize {
        MEMBER_BYTES + self.protocols.len() * PROTOCOL_BYTES + self.encoded_len()
    }
}
