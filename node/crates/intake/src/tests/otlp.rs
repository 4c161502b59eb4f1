use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use prost::Message;

use super::rig::{Rig, refusal};
use crate::{Format, IntakeOptions, otlp};

const REQUEST: &str = r#"{"resourceLogs":[{
  "resource":{"attributes":[{"key":"service.name","value":{"stringValue":"shop"}}],
    "droppedAttributesCount":1,
    "entityRefs":[{"schemaUrl":"e","type":"service","idKeys":["a","b"],"descriptionKeys":["c"]}]},
  "schemaUrl":"r",
  "scopeLogs":[{
    "scope":{"name":"cart","version":"2","attributes":[{"key":"s","value":{"boolValue":false}}],
      "droppedAttributesCount":2},
    "schemaUrl":"s",
    "logRecords":[{
      "timeUnixNano":"1000000000000000001","observedTimeUnixNano":"1000000001000000000",
      "severityNumber":14,"severityText":"WARN2","eventName":"paid","flags":1,
      "traceId":"0102030405060708090A0b0c0d0e0f10","spanId":"0102030405060708",
      "body":{"stringValue":"\"é\"\n"},"droppedAttributesCount":3,
      "attributes":[
        {"key":"n","value":{"intValue":"-9223372036854775808"}},
        {"key":"n","value":{"doubleValue":1.0}},
        {"key":"list","value":{"arrayValue":{"values":[
          {"bytesValue":"/+8="},{"kvlistValue":{"values":[{"key":"","value":{"stringValue":""}}]}}]}}}]
    }]}]}]}"#;

const RECORD: &str = concat!(
    r#"{"time":"2001-09-09T01:46:40.000000001Z","observed_time":"2001-09-09T01:46:41Z","#,
    r#""severity":"WARN2","severity_number":14,"event_name":"paid","body":"\"é\"\n","#,
    r#""attributes":{"n":-9223372036854775808,"n":1.0,"list":["/+8=",{"":""}]},"#,
    r#""dropped_attributes_count":3,"trace_id":"0102030405060708090a0b0c0d0e0f10","#,
    r#""span_id":"0102030405060708","flags":1,"resource":{"service.name":"shop"},"#,
    r#""resource_dropped_attributes_count":1,"resource_schema_url":"r","resource_entity_refs":"#,
    r#"[{"schema_url":"e","type":"service","id_keys":["a","b"],"description_keys":["c"]}],"#,
    r#""scope":{"name":"cart","version":"2","attributes":{"s":false},"#,
    r#""dropped_attributes_count":2,"schema_url":"s"}}"#,
);

/// As OpenTelemetry's own types encode it.
fn protobuf() -> Vec<u8> {
    serde_json::from_str::<ExportLogsServiceRequest>(REQUEST).unwrap().encode_to_vec()
}

fn with_records(records: &str) -> String {
    format!(r#"{{"resourceLogs":[{{"scopeLogs":[{{"logRecords":[{records}]}}]}}]}}"#)
}

#[tokio::test]
async fn both_encodings_keep_every_field() {
    let rig = Rig::new().await;
    assert_eq!(rig.echo(Format::OtlpProtobuf, protobuf()).await, (vec![RECORD.to_owned()], 0));
    let twice = format!("\u{feff}{REQUEST}\r\n{REQUEST}");
    assert_eq!(rig.echo(Format::OtlpJson, twice).await.0, [RECORD; 2]);
    assert_eq!(rig.read("t", 0).await[0].time, 1_000_000_000_000_000);
    assert_eq!(rig.take(Format::OtlpJson, "{}").await.unwrap().records, 0);
    assert_eq!(rig.take(Format::OtlpProtobuf, "").await.unwrap().records, 0);
}

#[tokio::test]
async fn json_may_be_spelled_as_any_protobuf_library_spells_it() {
    let body = with_records(
        r#"{"observed_time_unix_nano":1e18,"severityNumber":"SEVERITY_NUMBER_WARN2","later":[{}],
            "traceId":"","flags":null,"body":{"arrayValue":{"values":[
              {"intValue":7},{"doubleValue":"-Infinity"},{"doubleValue":2},{"bytesValue":"_-8"},{}]}}},{}"#,
    );
    let first = r#"{"observed_time":"2001-09-09T01:46:40Z","severity_number":14,"body":[7,"-Infinity",2.0,"/+8=",null]}"#;
    assert_eq!(Rig::new().await.echo(Format::OtlpJson, body).await.0, [first, "{}"]);
}

#[tokio::test]
async fn bad_and_outsized_requests_store_nothing() {
    let rig = Rig::with(IntakeOptions { max_inflated_bytes: 1 << 20, ..Default::default() }).await;
    let deep = format!(r#"{{"body":{}"#, r#"{"arrayValue":{"values":["#.repeat(1000));
    let long_resource = REQUEST.replace("shop", &"x".repeat(100_000));
    for (body, expected) in [
        (r#"{"message":"hello"}"#.to_owned(), "400 no resourceLogs"),
        (with_records(r#"{},{"traceId":"xyz"}"#), "400 traceId has a wrong value"),
        (with_records(r#"{"body":[{}]}"#), "400 body has a wrong value"),
        (with_records("{},"), "400 invalid JSON"),
        (with_records(&deep), "400 nesting deeper"),
        (
            long_resource.replace(r#"Records":["#, &format!(r#"Records":[{}"#, "{},".repeat(99))),
            "413 expanded",
        ),
    ] {
        let refusal = refusal(rig.take(Format::OtlpJson, body).await);
        assert!(refusal[..4] == expected[..4] && refusal.contains(&expected[4..]), "{refusal}");
    }
    let wrapped =
        |inner: Vec<u8>, key: &u8| [vec![*key], inner.encode_to_vec()[1..].to_vec()].concat();
    let keys = [0x2a, 0x0a].repeat(500).into_iter().chain([0x2a, 0x2a, 0x12, 0x12, 0x0a]);
    let deep = keys.fold(vec![0x0a, 0], |inner, key| wrapped(inner, &key));
    assert!(refusal(rig.take(Format::OtlpProtobuf, deep).await).contains("nested deeper"));
    assert!(rig.topics.get("t").is_none());
}

#[test]
fn damaged_requests_are_refused_or_give_valid_json() {
    let (rng, whole) = (&mut fastrand::Rng::with_seed(1), [protobuf(), REQUEST.into()]);
    let mut refused = 0;
    for round in 0..3000 {
        let mut body = whole[round % 2].clone();
        let at = rng.usize(..body.len());
        body[at] = rng.u8(..) >> rng.u32(..4);
        let clock = crate::time::Clock::new(jiff::Timestamp::UNIX_EPOCH, jiff::tz::TimeZone::UTC);
        let records = crate::records::Records::new(clock, None, false);
        let format = [Format::OtlpProtobuf, Format::OtlpJson][round % 2];
        match crate::convert::convert(&body, crate::Encoding::Identity, format, 1 << 20, records) {
            Ok(converted) => assert_eq!(converted.unwrap().counts.unparsed, 0),
            Err(_) => refused += 1,
        }
    }
    assert!((500..2900).contains(&refused));
}

#[test]
fn answers_are_in_the_format_of_the_request() {
    let answer = |format, failure| otlp::answer(format, failure).1;
    assert_eq!(answer(Format::OtlpProtobuf, None), b"");
    assert_eq!(answer(Format::OtlpProtobuf, Some("no")), b"\x12\x02no");
    assert_eq!(answer(Format::OtlpJson, None), b"{}");
    assert_eq!(answer(Format::OtlpJson, Some("no")), br#"{"message":"no"}"#);
}
