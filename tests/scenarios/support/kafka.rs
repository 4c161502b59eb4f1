//! A Kafka client of one request to a connection.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use kafka_protocol::{
    messages::{RequestHeader, ResponseHeader},
    protocol::{Decodable, HeaderVersion, Request, encode_request_header_into_buffer},
};
use stripelog_engine::Bytes;

use super::Node;

impl Node {
    pub fn ask_kafka<R: Request>(&self, version: i16, request: R) -> R::Response {
        let header = RequestHeader::default().with_request_api_key(R::KEY);
        let mut frame = bytes::BytesMut::new();
        encode_request_header_into_buffer(&mut frame, &header.with_request_api_version(version))
            .unwrap();
        request.encode(&mut frame, version).unwrap();
        let mut stream = TcpStream::connect(self.kafka).unwrap();
        stream.write_all(&[&(frame.len() as u32).to_be_bytes(), &frame[..]].concat()).unwrap();

        let mut length = [0; 4];
        stream.read_exact(&mut length).unwrap();
        let mut answer = vec![0; u32::from_be_bytes(length) as usize];
        stream.read_exact(&mut answer).unwrap();
        let mut answer = Bytes::from(answer);
        ResponseHeader::decode(&mut answer, R::Response::header_version(version)).unwrap();
        R::Response::decode(&mut answer, version).unwrap()
    }
}
