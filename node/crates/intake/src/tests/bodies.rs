use std::io::Read;

use stripelog_records::compact::{Header, MAX_RECORD_BYTES};
use stripelog_topics::Settings;

use super::rig::{Rig, refusal};
use crate::{Encoding, Format, IntakeOptions, Request, partition};

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    flate2::read::GzEncoder::new(text, flate2::Compression::fast())
        .read_to_end(&mut packed)
        .unwrap();
    packed
}

#[tokio::test]
async fn lines_are_the_same_however_they_were_saved() {
    let rig = Rig::new().await;
    let lines = [r#"{"a":1}"#, " plain\ttext ", r#"{"a":"é","a":[1e400,12345678901234567890123]}"#];
    let [a, b, c] = lines;
    for body in [
        format!("{a}\n{b}\n{c}\n"),
        format!("\u{feff}{a}\r\n\r\n{b}\r\n \t\r\n\u{feff}{c}"),
        format!("{a}\r{b}\r{c}\r"),
    ] {
        for (format, unparsed) in
            [(Format::Text, 0), (Format::Unstated, 0), (Format::JsonLines, 1), (Format::Json, 1)]
        {
            assert_eq!(rig.echo(format, &body).await, (lines.map(String::from).into(), unparsed));
        }
    }
    assert_eq!(rig.echo(Format::Text, "{ \"a\": 1 }").await.0, ["{ \"a\": 1 }"]);
    assert_eq!(rig.take(Format::Text, "\n\r\n").await.unwrap().offset, None);
}

#[tokio::test]
async fn what_does_not_parse_is_kept_and_counted() {
    let rig = Rig::new().await;
    let deep = format!("{{\"a\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    let body = [b"{\"a\":\n42\n{\"a\":\"caf\xe9\"}\n{}\n", deep.as_bytes()].concat();
    let (records, unparsed) = rig.echo(Format::JsonLines, body).await;
    assert_eq!(records, ["{\"a\":", "42", r#"{\"a\":\"caf\xe9\"}"#, "{}", &deep]);
    assert_eq!(unparsed, 4);
    assert!(rig.metrics().contains("intake_unparsed_total{source=\"http\"} 4\n"));
}

#[tokio::test]
async fn a_json_document_gives_its_objects() {
    let rig = Rig::new().await;
    let body = "[\n {\"a\": [1,\n 2]},\n 7 , [] ,{}\n]\n{\n \"b\": null\n}[]";
    for format in [Format::Json, Format::JsonLines] {
        let (records, unparsed) = rig.echo(format, body).await;
        assert_eq!(records, [r#"{"a":[1,2]}"#, "7", "[]", "{}", r#"{"b":null}"#]);
        assert_eq!(unparsed, 2);
    }
    assert_eq!(rig.echo(Format::JsonLines, "[1,2]\n[{}]").await.0, ["[1,2]", "[{}]"]);
    assert_eq!(rig.echo(Format::Unstated, "[{},{}]").await.0, ["{}", "{}"]);

    assert_eq!(rig.echo(Format::Json, "[{},\n{}").await.0, ["[{},", "{}"]);
}

#[tokio::test]
async fn a_record_without_a_time_gets_the_present_and_a_line_that_of_the_one_before() {
    let rig = Rig::new().await;
    let before = jiff::Timestamp::now().as_microsecond();
    rig.take(Format::Unstated, "{\"ts\":1000000000}\n2001-09-09 01:46:41 x\n at y\n{}")
        .await
        .unwrap();
    let times: Vec<_> = rig.read("t", 0).await.iter().map(|it| it.time).collect();
    assert_eq!(times[..3], [1_000_000_000_000_000, 1_000_000_001_000_000, 1_000_000_001_000_000]);
    assert!((before..=jiff::Timestamp::now().as_microsecond()).contains(&times[3]));
}

#[tokio::test]
async fn a_key_pins_and_the_rest_spread() {
    let rig = Rig::with(IntakeOptions { partitions: 3, ..IntakeOptions::default() }).await;
    let pinned = partition::of_key(b"web1", 3);
    for round in 0..3 {
        let other = Request { topic: "u".to_owned(), ..rig.request(Format::Text, "a").await };
        assert_eq!(rig.intake.take(other).await.unwrap().partition, Some(round));
        assert_eq!(rig.take(Format::Text, "a").await.unwrap().partition, Some(round));
        let request = Request { key: Some("web1".into()), ..rig.request(Format::Text, "b").await };
        assert_eq!(rig.intake.take(request).await.unwrap().partition, Some(pinned));
    }
    let stored = rig.read("t", pinned).await;
    assert_eq!(stored.iter().filter(|it| it.key.as_deref() == Some(b"web1")).count(), 3);
}

#[tokio::test]
async fn compression_and_indexing_are_on_unless_chosen_otherwise() {
    let rig = Rig::new().await;
    let body: String = (0..100).map(|it| format!("the line with the number {it}\n")).collect();
    rig.take(Format::Text, &body).await.unwrap();
    let topic = rig.topics.get("t").unwrap();
    assert_eq!(topic.settings, Settings { compress: Some(true), index: Some(true) });
    rig.topics.configure("t", Settings { compress: Some(false), index: None }).await.unwrap();
    rig.take(Format::Text, &body).await.unwrap();
    let mut reader = topic.partitions[&0].log.read(..);
    for codec in [Header::ZSTD, Header::PLAIN] {
        let entry = reader.next().await.unwrap().unwrap();
        assert_eq!(Header::split(&entry.data).unwrap().0.codec, codec);
    }
}

#[tokio::test]
async fn bodies_inflate_up_to_the_limit_and_a_refusal_stores_nothing() {
    let limit = 2 << 20;
    let rig = Rig::with(IntakeOptions { max_inflated_bytes: limit, ..Default::default() }).await;
    let text = format!("{}\n", "x".repeat(1023)).repeat(limit / 1024).into_bytes();
    let zstd = |text: &[u8]| zstd::encode_all(text, 1).unwrap();
    let take = async |encoding, body: &[u8]| {
        rig.intake.take(Request { encoding, ..rig.request(Format::Text, body).await }).await
    };
    for (encoding, body) in [(Encoding::Gzip, gzip(&text)), (Encoding::Zstd, zstd(&text))] {
        assert_eq!(take(encoding, &body).await.unwrap().bytes, limit as u64);
        let past = refusal(take(encoding, &body.repeat(20)).await);
        assert_eq!(past, "413 the body, once expanded, is larger than the limit of 2.0 MiB");
        assert!(refusal(take(encoding, &body[..body.len() - 2]).await).starts_with("400 "));
        assert!(
            refusal(take(Encoding::Identity, &body).await).contains("say so with Content-Encoding")
        );
    }
    let long_last = [&b"short\n"[..], &vec![b'x'; MAX_RECORD_BYTES + 1]].concat();
    assert!(refusal(take(Encoding::Identity, &long_last).await).starts_with("413 record 2 "));
    assert_eq!(rig.read("t", 0).await.len(), 2 * limit / 1024);
    assert!(rig.metrics().contains("request_memory_bytes 0\n"));
}

#[tokio::test]
async fn a_hundred_thousand_names_are_kept_in_one_record_or_in_many() {
    let rig = Rig::new().await;
    let members: Vec<_> = (0..100_000).map(|it| format!("\"n{it}\":{it}")).collect();
    for between in [",", "}\n{"] {
        let body = format!("{{{}}}", members.join(between));
        let (records, unparsed) = rig.echo(Format::JsonLines, &body).await;
        assert!(records.join("\n") == body && unparsed == 0);
    }
}
