//! Makes and reads batches with another implementation than the node's.

use std::io::Read;

use bytes::{BufMut, Bytes, BytesMut};
use kafka_protocol::records::{
    Compression, Record, RecordBatchDecoder, RecordBatchEncoder, RecordEncodeOptions, TimestampType,
};

pub const HEADER_BYTES: usize = 61;
pub const CODEC_AT: usize = 22;

pub fn records<T: AsRef<[u8]>>(values: impl IntoIterator<Item = T>) -> Vec<Record> {
    let record = |(value, index): (T, i32)| Record {
        transactional: false,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: -1,
        producer_id: -1,
        producer_epoch: -1,
        timestamp_type: TimestampType::Creation,
        offset: index.into(),
        sequence: index - 1,
        timestamp: 1000,
        key: None,
        value: Some(Bytes::copy_from_slice(value.as_ref())),
        headers: Default::default(),
    };
    values.into_iter().zip(0..).map(record).collect()
}

pub fn encode(records: &[Record]) -> Bytes {
    let (mut out, options) =
        (BytesMut::new(), RecordEncodeOptions { version: 2, compression: Compression::None });
    RecordBatchEncoder::encode(&mut out, records, &options).unwrap();
    out.freeze()
}

pub fn batch<T: AsRef<[u8]>>(values: impl IntoIterator<Item = T>) -> Bytes {
    encode(&records(values))
}

/// Changes a batch, and puts its length and checksum right.
pub fn edited(batch: &[u8], edit: impl FnOnce(&mut Vec<u8>)) -> Bytes {
    let mut batch = batch.to_vec();
    edit(&mut batch);
    let (len, checksum) = (batch.len() as u32 - 12, crc_fast::crc32_iscsi(&batch[21..]));
    (&mut batch[8..]).put_u32(len);
    (&mut batch[17..]).put_u32(checksum);
    batch.into()
}

pub fn from_producer(batch: &[u8], id: i64, epoch: i16, sequence: i32) -> Bytes {
    edited(batch, |batch| {
        let mut fields = &mut batch[43..];
        fields.put_i64(id);
        fields.put_i16(epoch);
        fields.put_i32(sequence);
    })
}

pub fn with_body(batch: &[u8], codec: u8, body: &[u8]) -> Bytes {
    edited(batch, |batch| {
        batch[CODEC_AT] = codec;
        batch.splice(HEADER_BYTES.., body.iter().copied());
    })
}

/// In gzip, bare snappy, Java's snappy, lz4 and zstd.
pub fn compressed(batch: &[u8]) -> [Bytes; 5] {
    let body = &batch[HEADER_BYTES..];
    let mut gzip = Vec::new();
    flate2::read::GzEncoder::new(body, Default::default()).read_to_end(&mut gzip).unwrap();
    let snappy = |bytes: &[u8]| snap::raw::Encoder::new().compress_vec(bytes).unwrap();
    let mut java = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01".to_vec();
    for block in body.chunks(body.len().div_ceil(3)).map(snappy) {
        java.put_u32(block.len() as u32);
        java.extend(block);
    }
    let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
    std::io::copy(&mut &*body, &mut lz4).unwrap();
    let (lz4, zstd) = (lz4.finish().unwrap(), zstd::encode_all(body, 1).unwrap());
    [(1, gzip), (2, snappy(body)), (2, java), (3, lz4), (4, zstd)]
        .map(|(codec, body)| with_body(batch, codec, &body))
}

pub fn decode(mut batches: Bytes) -> Vec<Record> {
    let sets = RecordBatchDecoder::decode_all(&mut batches).unwrap();
    sets.into_iter().flat_map(|set| set.records).collect()
}

/// Each record as `OFFSET:VALUE`.
pub fn texts(batches: Option<Bytes>) -> Vec<String> {
    let text = |it: Record| format!("{}:{}", it.offset, it.value.unwrap().escape_ascii());
    decode(batches.unwrap()).into_iter().map(text).collect()
}
