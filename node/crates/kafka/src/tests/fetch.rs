//! What consumers get, and where they can start.

use kafka_protocol::{ResponseError::*, messages::FetchRequest};
use stripelog_engine::{NewEntry, Offset};
use stripelog_records::Batch;
use stripelog_topics::Settings;

use super::{batches::*, client::*, rig::Rig};

#[tokio::test]
async fn every_version_gives_the_records_and_the_extent_of_the_log() {
    let rig = Rig::new().await;
    let mut client = rig.connect().await;
    let long = "b".repeat(20_000);
    for value in ["gone", "a", &long, "c"] {
        client.produce("t", batch([value])).await.unwrap();
    }
    rig.partition("t", 0).log.trim(Offset(1)).await.unwrap();
    let mut request = fetch_request("t", &[1, 0], 1 << 20);
    request.topics[0].topic_id = client.metadata("t").await.unwrap().topic_id;
    for version in 4..=17 {
        let partitions = client.call(&request, version).await.responses.remove(0).partitions;
        let [found, missing] = partitions.try_into().unwrap();
        assert_eq!(texts(found.records), ["1:a", &format!("2:{long}"), "3:c"]);
        assert_eq!((found.high_watermark, found.last_stable_offset), (4, 4));
        assert_eq!(found.log_start_offset, if version >= 5 { 1 } else { -1 });
        assert_eq!(outcome(missing.error_code, ()), Err(UnknownTopicOrPartition));
    }
    for offset in [-1, 0, 5] {
        assert_eq!(client.fetch("t", offset).await, Err(OffsetOutOfRange));
    }
}

#[tokio::test]
async fn a_fetch_that_waits_in_vain_gets_an_empty_answer_and_no_error() {
    let rig = Rig::new().await;
    let mut client = rig.connect().await;
    let answer = client.call(&fetch_request("t", &[0], 1000).with_max_wait_ms(20), 12).await;
    let partition = &answer.responses[0].partitions[0];
    assert_eq!((answer.error_code, partition.error_code), (0, 0));
    assert_eq!(partition.records, Some("".into()));
}

#[tokio::test]
async fn a_fetch_waits_for_its_least_bytes_or_for_the_end_of_its_topic() {
    let rig = Rig::new().await;
    let (mut consumer, mut producer) = (rig.connect().await, rig.connect().await);
    let waiting = |offset| fetch_request("t", &[offset], 1 << 20).with_max_wait_ms(30_000);
    consumer.send(&waiting(0).with_min_bytes(2500), 12).await;
    for _ in 0..3 {
        producer.produce("t", batch([[0; 1000]])).await.unwrap();
    }
    let mut answer = consumer.receive::<FetchRequest>(12).await;
    assert_eq!(texts(answer.responses[0].partitions[0].records.take()).len(), 3);

    consumer.send(&waiting(3), 12).await;
    rig.topics.delete("t").await.unwrap();
    let code = consumer.receive::<FetchRequest>(12).await.responses[0].partitions[0].error_code;
    assert_eq!(outcome(code, ()), Err(UnknownTopicOrPartition));
}

#[tokio::test]
async fn other_formats_become_batches_and_nothing_trimmed_is_sent() {
    let rig = Rig::new().await;
    let (mut client, log) = (rig.connect().await, rig.partition("t", 0).log.clone());
    log.append(Batch::of_lines("a\n\nc\n".into()).entry).await.unwrap();
    log.append("d").await.unwrap();
    client.produce("t", batch(["e"])).await.unwrap();
    log.skip_to(Offset(10)).await.unwrap();
    log.append("f").await.unwrap();
    log.append(NewEntry::new("private").tag(200)).await.unwrap();
    assert_eq!(texts(client.fetch("t", 1).await.unwrap()), ["1:", "2:c", "3:d", "4:e", "10:f"]);
    assert_eq!(texts(client.fetch("t", 7).await.unwrap()), ["10:f"]);
    assert_eq!(client.fetch("t", 11).await, Err(CorruptMessage));

    let [.., zstd] = compressed(&batch(["secret", "g", "h"]));
    assert_eq!(client.produce("t", zstd).await, Ok(12));
    log.trim(Offset(13)).await.unwrap();
    assert_eq!(texts(client.fetch("t", 13).await.unwrap()), ["13:g", "14:h"]);

    log.skip_to(Offset(1 << 40)).await.unwrap();
    let gap = client.fetch("t", 15).await.unwrap().unwrap();
    assert!(gap.starts_with(&((1u64 << 40) - 1).to_be_bytes()) && decode(gap).is_empty());
}

#[tokio::test]
async fn a_consumer_gets_every_record_within_its_limits_however_it_jumps() {
    let (rig, mut rng) = (Rig::new().await, fastrand::Rng::with_seed(4));
    let mut client = rig.connect().await;
    rig.topics.create("wide", 5, Settings::default()).await.unwrap();
    let mut logs = vec![Vec::<String>::new(); 5];
    for step in 0..150 {
        let number = rng.usize(..5);
        let values: Vec<_> =
            (0..rng.u8(1..9)).map(|it| format!("{step}.{it} ").repeat(rng.usize(..1500))).collect();
        if rng.bool() {
            client.send_batch("wide", number as i32, batch(&values)).await;
            client.receive_offset().await.unwrap();
        } else {
            let lines = Batch::of_lines((values.join("\n") + "\n").into());
            rig.partition("wide", number as u32).log.append(lines.entry).await.unwrap();
        }
        logs[number].extend(values);
        if step == 100 {
            rig.topics.store().flush().await.unwrap();
        }
    }
    let mut offsets = [0; 5];
    while offsets.iter().zip(&logs).any(|(&offset, log)| offset < log.len() as i64) {
        let (each, all) = (rng.i32(..=200_000).max(0), rng.i32(1..400_000));
        let request = fetch_request("wide", &offsets, each).with_max_bytes(all);
        let (mut lengths, mut has_moved) = (Vec::new(), false);
        for (data, (offset, log)) in
            client.fetch_all(&request).await.into_iter().zip(offsets.iter_mut().zip(&logs))
        {
            lengths.extend(data.records.as_ref().map(|it| it.len() as i32).filter(|&len| len > 0));
            let asked = *offset;
            for record in decode(data.records.unwrap()).into_iter().filter(|it| it.offset >= asked)
            {
                assert!(record.offset == *offset && record.value.unwrap() == log[*offset as usize]);
                (*offset, has_moved) = (*offset + 1, true);
            }
        }
        // Only the first batch may be past a limit.
        assert!(has_moved && lengths.iter().filter(|&&len| len > each).count() <= 1);
        assert!(lengths.len() == 1 || lengths.iter().sum::<i32>() <= all);
        if rng.u8(..10) == 0 {
            let offset = &mut offsets[rng.usize(..5)];
            *offset = (*offset - rng.i64(0..10)).max(0);
        }
    }
}

#[tokio::test]
async fn partitions_take_turns_when_an_answer_cannot_hold_them_all() {
    let rig = Rig::new().await;
    let mut client = rig.connect().await;
    let topic = rig.topics.create("wide", 80, Settings::default()).await.unwrap();
    let commit = topic.partitions.values().fold(rig.topics.store().commit(), |commit, it| {
        (0..3).fold(commit, |commit, _| commit.append(&it.log, vec![0; 70_000]))
    });
    commit.await.unwrap();
    let mut offsets = [0; 80];
    for _ in 0..16 {
        let request = fetch_request("wide", &offsets, 100_000).with_max_bytes(750_000);
        for (data, offset) in client.fetch_all(&request).await.into_iter().zip(&mut offsets) {
            *offset += decode(data.records.unwrap()).len() as i64;
        }
    }
    assert_eq!(offsets, [2; 80]);
}

#[tokio::test]
async fn offsets_by_time_agree_with_a_scan_of_the_records() {
    let (rig, mut rng) = (Rig::new().await, fastrand::Rng::with_seed(5));
    let mut client = rig.connect().await;
    assert_eq!(client.list_offset("t", -3).await, Ok((-1, -1)));
    let mut times = Vec::new();
    for _ in 0..20 {
        let mut sent = records(["a"; 4]);
        sent.iter_mut().for_each(|it| it.timestamp = rng.i64(0..1000));
        times.extend(sent.iter().map(|it| it.timestamp));
        let [.., zstd] = compressed(&encode(&sent));
        client.produce("t", zstd).await.unwrap();
    }
    for start in [0, 30, 61, 78, 80] {
        rig.partition("t", 0).log.trim(Offset(start as u64)).await.unwrap();
        let scan = |since| {
            (0..).zip(times.clone()).skip(start).find(|it| it.1 >= since).unwrap_or((-1, -1))
        };
        for since in (0..20).map(|_| rng.i64(0..1100)).chain([i64::MAX]) {
            assert_eq!(client.list_offset("t", since).await, Ok(scan(since)));
        }
        let latest = times[start..].iter().max().copied().unwrap_or_default();
        assert_eq!(client.list_offset("t", -3).await, Ok(scan(latest)));
        assert_eq!(client.list_offset("t", -2).await, Ok((start as i64, -1)));
        assert_eq!(client.list_offset("t", -1).await, Ok((80, -1)));
    }
}

#[tokio::test]
async fn a_fetch_stops_waiting_for_more_when_memory_is_short() {
    let rig = Rig::with(|it| it.access.memory_bytes = 1 << 20).await;
    let mut client = rig.connect().await;
    client.produce("t", batch(["a"])).await.unwrap();
    let _held = rig.gate.reserve(600 << 10).await;
    let waiting = fetch_request("t", &[0], 1000).with_min_bytes(1000).with_max_wait_ms(30_000);
    // Far longer than it takes, and shorter than the wait.
    let answered =
        tokio::time::timeout(std::time::Duration::from_secs(25), client.fetch_all(&waiting));
    assert_eq!(texts(answered.await.unwrap().remove(0).records), ["0:a"]);
}
