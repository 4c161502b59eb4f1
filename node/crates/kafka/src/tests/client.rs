//! A connection to the broker, and the usual requests.

use std::net::SocketAddr;

use bytes::{Bytes, BytesMut};
use kafka_protocol::{
    ResponseError,
    messages::{
        FetchRequest, ListOffsetsRequest, MetadataRequest, ProduceRequest, RequestHeader,
        ResponseHeader, TopicName,
        fetch_request::{FetchPartition, FetchTopic},
        fetch_response::PartitionData,
        list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic},
        metadata_request::MetadataRequestTopic,
        metadata_response::MetadataResponseTopic,
        produce_request::{PartitionProduceData, TopicProduceData},
    },
    protocol::{Decodable, Encodable, HeaderVersion, Request},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

pub type Outcome<T> = Result<T, ResponseError>;

pub fn outcome<T>(code: i16, value: T) -> Outcome<T> {
    ResponseError::try_from_code(code).map_or(Ok(value), Err)
}

pub fn name(topic: &str) -> TopicName {
    TopicName(topic.to_owned().into())
}

pub fn produce_request(topic: &str, partition: i32, batch: Bytes) -> ProduceRequest {
    let data = PartitionProduceData::default().with_index(partition).with_records(Some(batch));
    let topic = TopicProduceData::default().with_name(name(topic)).with_partition_data(vec![data]);
    ProduceRequest::default().with_acks(-1).with_topic_data(vec![topic])
}

/// From each offset, in partitions 0, 1 and so on. It does not wait.
pub fn fetch_request(topic: &str, offsets: &[i64], partition_max_bytes: i32) -> FetchRequest {
    let partitions = offsets.iter().zip(0..).map(|(&offset, number)| {
        let partition = FetchPartition::default().with_partition(number);
        partition.with_fetch_offset(offset).with_partition_max_bytes(partition_max_bytes)
    });
    let topic = FetchTopic::default().with_topic(name(topic)).with_partitions(partitions.collect());
    FetchRequest::default().with_min_bytes(1).with_topics(vec![topic])
}

pub fn metadata_request(topic: &str) -> MetadataRequest {
    let topic = MetadataRequestTopic::default().with_name(Some(name(topic)));
    MetadataRequest::default().with_topics(Some(vec![topic]))
}

/// A request with its header, but without its length.
pub fn frame<R: Request>(request: &R, version: i16, correlation_id: i32) -> Vec<u8> {
    let header = RequestHeader::default().with_request_api_key(R::KEY);
    let header = header.with_request_api_version(version).with_correlation_id(correlation_id);
    let mut out = BytesMut::new();
    header.encode(&mut out, R::header_version(version)).unwrap();
    request.encode(&mut out, version).unwrap();
    out.into()
}

pub struct Client {
    pub stream: TcpStream,
    sent: i32,
    answered: i32,
}

impl Client {
    pub async fn connect(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self { stream, sent: 0, answered: 0 }
    }

    /// The broker may have hung up already, which the next read shows.
    pub async fn send_frame(&mut self, frame: &[u8]) {
        let _ = self.stream.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat()).await;
    }

    /// `None` if the broker has hung up.
    pub async fn read_frame(&mut self) -> Option<Bytes> {
        let mut frame = vec![0; self.stream.read_u32().await.ok()? as usize];
        self.stream.read_exact(&mut frame).await.unwrap();
        Some(frame.into())
    }

    pub async fn send<R: Request>(&mut self, request: &R, version: i16) {
        self.sent += 1;
        self.send_frame(&frame(request, version, self.sent)).await;
    }

    pub async fn receive<R: Request>(&mut self, version: i16) -> R::Response {
        let mut frame = self.read_frame().await.expect("the broker has hung up");
        let header = ResponseHeader::decode(&mut frame, R::Response::header_version(version));
        self.answered += 1;
        assert_eq!(header.unwrap().correlation_id, self.answered);
        let response = R::Response::decode(&mut frame, version).unwrap();
        assert!(frame.is_empty());
        response
    }

    pub async fn call<R: Request>(&mut self, request: &R, version: i16) -> R::Response {
        self.send(request, version).await;
        self.receive::<R>(version).await
    }

    pub async fn send_batch(&mut self, topic: &str, partition: i32, batch: Bytes) {
        self.send(&produce_request(topic, partition, batch), 9).await;
    }

    pub async fn receive_offset(&mut self) -> Outcome<i64> {
        let response = self.receive::<ProduceRequest>(9).await;
        let answer = &response.responses[0].partition_responses[0];
        outcome(answer.error_code, answer.base_offset)
    }

    pub async fn produce(&mut self, topic: &str, batch: Bytes) -> Outcome<i64> {
        self.send_batch(topic, 0, batch).await;
        self.receive_offset().await
    }

    pub async fn fetch_all(&mut self, request: &FetchRequest) -> Vec<PartitionData> {
        self.call(request, 12).await.responses.remove(0).partitions
    }

    pub async fn fetch(&mut self, topic: &str, offset: i64) -> Outcome<Option<Bytes>> {
        let data = self.fetch_all(&fetch_request(topic, &[offset], 1 << 20)).await.remove(0);
        outcome(data.error_code, data.records)
    }

    /// The offset and the time.
    pub async fn list_offset(&mut self, topic: &str, time: i64) -> Outcome<(i64, i64)> {
        let partitions = vec![ListOffsetsPartition::default().with_timestamp(time)];
        let topic = ListOffsetsTopic::default().with_name(name(topic)).with_partitions(partitions);
        let response = self.call(&ListOffsetsRequest::default().with_topics(vec![topic]), 7).await;
        let answer = &response.topics[0].partitions[0];
        outcome(answer.error_code, (answer.offset, answer.timestamp))
    }

    /// Makes the topic if it may.
    pub async fn metadata(&mut self, topic: &str) -> Outcome<MetadataResponseTopic> {
        let topic = self.call(&metadata_request(topic), 12).await.topics.remove(0);
        outcome(topic.error_code, topic)
    }
}
