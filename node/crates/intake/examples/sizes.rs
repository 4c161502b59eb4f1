//! Stores files of JSON lines, and compares their batches with the same records in protobuf:
//! `cargo run --release -p stripelog-intake --example sizes FILE...`.
//!
//! The protobuf is a lean one that keeps names and types, without the wrapper of OTLP's values:
//!
//! ```text
//! message Batch { repeated Record records = 1; }
//! message Record { repeated Field fields = 1; int64 time = 2; }
//! message Field { string key = 1; oneof value { string text = 2; int64 integer = 3;
//!                 double real = 4; bool truth = 5; Record object = 6; Record array = 7; } }
//! ```

use std::error::Error;

use bytes::Bytes;
use prost::Message;
use stripelog_access::{AccessOptions, Gate};
use stripelog_engine::{Entry, Init, Store};
use stripelog_intake::{Encoding, Format, Intake, IntakeOptions, Request};
use stripelog_records::{
    Content, ZSTD_LEVEL, for_each_parsed,
    json::{Token, Value, unescape},
};
use stripelog_topics::{Settings, Topics};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Message)]
struct Batch {
    #[prost(message, repeated, tag = "1")]
    records: Vec<Record>,
}

#[derive(Message)]
struct Record {
    #[prost(message, repeated, tag = "1")]
    fields: Vec<Field>,
    #[prost(int64, tag = "2")]
    time: i64,
}

#[derive(Message)]
struct Field {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(oneof = "Typed", tags = "2, 3, 4, 5, 6, 7")]
    value: Option<Typed>,
}

#[derive(prost::Oneof)]
enum Typed {
    #[prost(string, tag = "2")]
    Text(String),
    #[prost(int64, tag = "3")]
    Integer(i64),
    #[prost(double, tag = "4")]
    Real(f64),
    #[prost(bool, tag = "5")]
    Truth(bool),
    #[prost(message, tag = "6")]
    Object(Record),
    #[prost(message, tag = "7")]
    Array(Record),
}

/// Takes the tokens up to the end of an object or array.
fn record_of(tokens: &mut std::slice::Iter<'_, Token<'_>>) -> Record {
    let mut record = Record::default();
    while let Some(Token { name, value }) = tokens.next() {
        let value = match *value {
            Value::ObjectEnd | Value::ArrayEnd => break,
            Value::Null => None,
            Value::Bool(truth) => Some(Typed::Truth(truth)),
            Value::Integer(integer) => Some(Typed::Integer(integer)),
            Value::Number(spelled) => unescape(spelled).parse().ok().map(Typed::Real),
            Value::String(spelled) => Some(Typed::Text(unescape(spelled).into())),
            Value::Object => Some(Typed::Object(record_of(tokens))),
            Value::Array => Some(Typed::Array(record_of(tokens))),
        };
        record.fields.push(Field { key: unescape(name.unwrap_or_default()).into(), value });
    }
    record
}

fn protobuf_of(entry: &Entry) -> Result<Vec<u8>> {
    let mut batch = Batch::default();
    for_each_parsed(entry, entry.offset.0..entry.end().0, |record| {
        let Content::Fields(tokens) = record.content else { panic!("a line is no JSON object") };
        batch.records.push(Record { time: record.time.0, ..record_of(&mut tokens[1..].iter()) });
    })?;
    Ok(batch.encode_to_vec())
}

async fn stored(lines: Bytes, compress: bool) -> Result<Vec<Entry>> {
    let folder = tempfile::tempdir()?;
    Init::new(&folder).ssd_size(4 << 20).hdd_size(256 << 20).create()?;
    let store = Store::open(&folder).await?;
    let gate = Gate::open(store.clone(), AccessOptions::default()).await?;
    let topics = Topics::open(store, 1).await?;
    let topic = topics.create("t", 1, Settings { compress: Some(compress), index: None }).await?;
    let request = Request {
        topic: topic.name.clone(),
        format: Format::JsonLines,
        encoding: Encoding::Identity,
        key: None,
        permit: gate.reserve(lines.len()).await,
        body: lines,
    };
    Intake::new(topics, gate, IntakeOptions::default()).take(request).await?;
    let (mut reader, mut entries) = (topic.partitions[&0].log.read(..), Vec::new());
    while let Some(entry) = reader.next().await? {
        entries.push(entry);
    }
    Ok(entries)
}

/// In bytes.
#[derive(Debug)]
struct Sizes {
    json: usize,
    protobuf: usize,
    compact: usize,
    /// With a frame for the records of each compact batch.
    protobuf_zstd: usize,
    /// As one frame, from which no single record is cheap to fetch.
    protobuf_zstd_whole: usize,
    compact_zstd: usize,
}

async fn measure(lines: Bytes) -> Result<Sizes> {
    let (plain, compressed) =
        (stored(lines.clone(), false).await?, stored(lines.clone(), true).await?);
    let len = |entries: &[Entry]| entries.iter().map(|entry| entry.data.len()).sum();
    let protobuf = plain.iter().map(protobuf_of).collect::<Result<Vec<_>>>()?;
    let zstd_len = |bytes: &Vec<u8>| zstd::bulk::compress(bytes, ZSTD_LEVEL).map(|it| it.len());
    Ok(Sizes {
        json: lines.len(),
        protobuf: protobuf.iter().map(Vec::len).sum(),
        compact: len(&plain),
        protobuf_zstd: protobuf.iter().map(zstd_len).sum::<std::io::Result<_>>()?,
        protobuf_zstd_whole: zstd_len(&protobuf.concat())?,
        compact_zstd: len(&compressed),
    })
}

#[tokio::main]
async fn main() -> Result<()> {
    println!(
        "| file | JSON | protobuf | compact | protobuf, zstd | as one frame | compact, zstd |"
    );
    for path in std::env::args().skip(1) {
        let Sizes { json, protobuf, compact, protobuf_zstd, protobuf_zstd_whole, compact_zstd } =
            measure(std::fs::read(&path)?.into()).await?;
        let sizes = [json, protobuf, compact, protobuf_zstd, protobuf_zstd_whole, compact_zstd];
        println!("| {path} | {} |", sizes.map(|it| it.to_string()).join(" | "));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn batches_are_30_percent_smaller_and_no_larger_after_zstd() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let mut word = || (0..rng.u32(3..9)).map(|_| rng.lowercase()).collect();
        let words: Vec<String> = (0..300).map(|_| word()).collect();
        let (mut events, mut gauges) = (String::new(), String::new());
        for number in 0..1500i64 {
            let mut word = |among: usize| &words[rng.usize(..among)];
            let (level, service) = (word(3), word(12));
            let message = format!("{} failed to reach {} for {}", word(300), word(300), word(300));
            let time = 1_700_000_000_000 + number * 40 + rng.i64(0..100);
            let mut event = json!({
                "time": jiff::Timestamp::from_millisecond(time).unwrap().to_string(),
                "level": level, "service": service, "message": message,
                "trace_id": format!("{:016x}", rng.u64(..)),
            });
            if rng.bool() {
                event["http"] = json!({"status": 200 + rng.u32(..4) * 100, "seconds": rng.f32()});
            }
            let disks = [0, 1].map(|id| json!({"id": id, "read": number * 900 + rng.i64(0..900)}));
            events += &format!("{event}\n");
            gauges += &format!("{}\n", json!({"ts": time, "disks": disks, "up": rng.u32(..9) > 0}));
        }
        for lines in [events, gauges] {
            let sizes = measure(lines.into()).await.unwrap();
            assert!(sizes.compact * 10 <= sizes.protobuf * 7, "{sizes:?}");
            assert!(
                sizes.compact_zstd <= sizes.protobuf_zstd.min(sizes.protobuf_zstd_whole),
                "{sizes:?}"
            );
        }
    }
}
