//! What is stored of a producer's batches, and what is refused.

use bytes::{BufMut, Bytes};
use kafka_protocol::{ResponseError::*, messages::*, records::RecordBatchDecoder};
use stripelog_engine::{Offset, TimeRange, Timestamp};
use stripelog_records::{for_each, kafka::accept};

use super::{batches::*, client::*, rig::Rig};

#[tokio::test]
async fn batches_of_every_codec_are_stored_as_they_came_and_read_by_every_way_out() {
    let rig = Rig::new().await;
    let mut client = rig.connect().await;
    let mut sent = records(["one", "two", &"long ".repeat(100_000)]);
    (sent[0].timestamp, sent[0].key, sent[1].value) = (3000, Some("key".into()), None);
    sent[1].headers.insert("name".into(), None);
    let plain = encode(&sent);
    for (batch, offset) in compressed(&plain).into_iter().chain([plain]).zip((0..).step_by(3)) {
        assert_eq!(client.produce("t", batch.clone()).await, Ok(offset));
        let fetched = client.fetch("t", offset + 1).await.unwrap().unwrap();
        assert!(fetched[..8] == offset.to_be_bytes() && fetched[16..] == batch[16..]);

        let mut reader = rig.partition("t", 0).log.read(Offset(offset as u64)..);
        let entry = reader.next().await.unwrap().unwrap();
        let times = TimeRange { min: Timestamp(1_000_000), max: Timestamp(3_000_000) };
        assert!((entry.tag, entry.records, entry.times) == (2, 3, times) && entry.data == batch);
        let mut expected = sent.iter();
        let walked = for_each(&entry, entry.offset.0..entry.end().0, |record| {
            let sent = expected.next().unwrap();
            assert_eq!(record.time.0, sent.timestamp * 1000);
            assert!((record.key, record.value) == (sent.key.as_deref(), sent.value.as_deref()));
        });
        assert!(walked.is_ok() && expected.next().is_none());
    }
}

#[tokio::test]
async fn pipelined_requests_keep_their_order() {
    let rig = Rig::new().await;
    let mut client = rig.connect().await;
    for number in 0..200 {
        client.send_batch("t", 0, batch([number.to_string()])).await;
    }
    client.send(&fetch_request("t", &[199], 1000), 12).await;
    for number in 0..200 {
        assert_eq!(client.receive_offset().await, Ok(number));
    }
    let mut fetched = client.receive::<FetchRequest>(12).await;
    assert_eq!(texts(fetched.responses[0].partitions[0].records.take()), ["199:199"]);
}

#[tokio::test]
async fn without_acks_there_is_no_answer_and_a_failure_ends_the_connection() {
    let rig = Rig::new().await;
    let mut client = rig.connect().await;
    client.send_frame(&frame(&produce_request("t", 0, batch(["a"])).with_acks(0), 9, 0)).await;
    assert_eq!(client.list_offset("t", -1).await, Ok((1, -1)));
    client.send(&produce_request("t", 0, batch(["b"])).with_acks(1), 9).await;
    assert_eq!(client.receive_offset().await, Ok(1));
    client.send(&produce_request("t", 0, batch(["c"])).with_acks(2), 9).await;
    assert_eq!(client.receive_offset().await, Err(InvalidRequiredAcks));
    client.send(&produce_request("t", 1, batch(["d"])).with_acks(0), 9).await;
    assert_eq!((client.read_frame().await, rig.end()), (None, 2));
}

#[tokio::test]
async fn produce_is_advertised_from_version_0_and_old_formats_are_refused_clearly() {
    let rig = Rig::new().await;
    let mut client = rig.connect().await;
    let versions = client.call(&ApiVersionsRequest::default(), 3).await.api_keys;
    assert_eq!(versions.iter().find(|it| it.api_key == 0).unwrap().min_version, 0);

    for (version, format) in [(0, 0), (1, 0), (2, 1)] {
        let mut old = vec![0; 30];
        (old[11], old[16]) = (18, format);
        assert_eq!(client.produce("t", old.clone().into()).await, Err(UnsupportedForMessageFormat));

        let mut request = frame(&produce_request("t", 0, old.into()), 3, 5);
        request[3] = version;
        // The transactional id came with version 3.
        request.drain(10..12);
        client.send_frame(&request).await;
        let mut expected = b"\0\0\0\x05\0\0\0\x01\0\x01t\0\0\0\x01\0\0\0\0\0\x2b".to_vec();
        expected.put_bytes(0xff, if version >= 2 { 16 } else { 8 });
        expected.put_bytes(0, if version >= 1 { 4 } else { 0 });
        assert_eq!(client.read_frame().await.unwrap(), expected);
    }
}

#[tokio::test]
async fn a_bad_batch_is_refused_for_its_cause_and_its_neighbours_are_stored() {
    let rig = Rig::new().await;
    let mut client = rig.connect().await;
    let good = batch(["a", "b"]);
    let claiming = |count: i32| {
        edited(&good, |batch| {
            (&mut batch[23..]).put_i32(count - 1);
            (&mut batch[57..]).put_i32(count);
        })
    };
    let mut flipped = good.to_vec();
    flipped[HEADER_BYTES + 6] ^= 1;
    let cases = [
        (flipped.into(), CorruptMessage),
        (claiming(i32::MAX), InvalidRecord),
        (claiming(1), InvalidRecord),
        (claiming(0), InvalidRecord),
        (good.repeat(2).into(), InvalidRecord),
        (Bytes::new(), InvalidRecord),
        (edited(&good, |batch| batch[CODEC_AT] = 5), UnsupportedCompressionType),
        (edited(&good, |batch| batch[CODEC_AT] = 16), TransactionalIdAuthorizationFailed),
        (from_producer(&good, 1, 0, -1), InvalidRecord),
    ];
    let cut = compressed(&good).map(|it| edited(&it, |batch| batch.truncate(batch.len() - 5)));
    let padded = compressed(&good).map(|it| edited(&it, |batch| batch.push(1)));
    let undecodable = cut.into_iter().chain(padded).map(|batch| (batch, InvalidRecord));
    for ((bad, error), offset) in cases.into_iter().chain(undecodable).zip((0..).step_by(2)) {
        let mut request = produce_request("t", 0, bad);
        request.topic_data.extend(produce_request("t", 0, good.clone()).topic_data);
        let response = client.call(&request, 9).await;
        let answers = response.responses.iter().map(|it| &it.partition_responses[0]);
        let outcomes: Vec<_> = answers.map(|it| outcome(it.error_code, it.base_offset)).collect();
        assert_eq!(outcomes, [Err(error), Ok(offset)]);
    }
}

#[tokio::test]
async fn a_small_batch_that_inflates_hugely_is_refused() {
    let rig = Rig::new().await;
    let mut client = rig.connect().await;
    let ten_gigabytes = zstd::encode_all(&vec![0; 1 << 20][..], 1).unwrap().repeat(10_000);
    let four_gigabytes = b"\xff\xff\xff\xff\x0f\0\0";
    for (codec, body) in [(4, &ten_gigabytes[..]), (2, four_gigabytes)] {
        let bomb = with_body(&batch(["a"]), codec, body);
        assert_eq!(client.produce("t", bomb).await, Err(MessageTooLarge));
    }
    assert_eq!(rig.end(), 0);
    let plain = batch([[0; 5000]]);
    let len = plain.len() - HEADER_BYTES;
    for batch in compressed(&plain) {
        assert!(accept(batch.clone(), len).is_ok());
        assert_eq!(
            accept(batch, len - 1).unwrap_err(),
            stripelog_records::kafka::BadBatch::TooLarge
        );
    }
}

#[test]
fn whatever_is_accepted_can_be_read_by_a_consumer() {
    let mut sent = records(["one", "", "three"]);
    sent[0].key = Some("key".into());
    sent[2].headers.insert("é".into(), Some("value".into()));
    let (good, mut rng, mut accepted) = (encode(&sent), fastrand::Rng::with_seed(2), 0);
    for _ in 0..20_000 {
        let batch = edited(&good, |batch| {
            for _ in 0..rng.u8(1..3) {
                // The times are left alone, since that reader overflows on absurd ones.
                let at =
                    if rng.u8(..8) == 0 { rng.usize(21..27) } else { rng.usize(57..batch.len()) };
                batch[at] = rng.u8(..) >> rng.u8(..8);
            }
        });
        if let Ok(checked) = accept(batch.clone(), 1000) {
            let read = RecordBatchDecoder::decode(&mut batch.clone()).unwrap().records;
            assert!(read.iter().map(|it| it.offset).eq(0..checked.records.into()));
            accepted += 1;
        }
    }
    assert!(accepted > 1000);
}

#[tokio::test]
async fn transactions_are_refused_in_a_way_that_clients_do_not_retry() {
    let rig = Rig::new().await;
    let mut client = rig.connect().await;
    let id = Some(TransactionalId("tx".into()));
    let init = InitProducerIdRequest::default().with_transactional_id(id.clone());
    let code = client.call(&init, 4).await.error_code;
    assert_eq!(outcome(code, ()), Err(TransactionalIdAuthorizationFailed));
    client.send(&produce_request("t", 0, batch(["a"])).with_transactional_id(id), 9).await;
    assert_eq!(client.receive_offset().await, Err(TransactionalIdAuthorizationFailed));
}

#[tokio::test]
async fn an_answer_does_not_explain_each_of_many_errors() {
    let rig = Rig::new().await;
    let mut client = rig.connect().await;
    let mut request = produce_request(&"x".repeat(249), 0, Bytes::new());
    request.topic_data[0].partition_data.resize(1000, Default::default());
    client.send(&request, 8).await;
    assert!(client.read_frame().await.unwrap().len() < 50_000);
}
