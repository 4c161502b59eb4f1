//! Each batch of an idempotent producer is stored once, and in order.

use std::collections::{HashSet, VecDeque};

use bytes::Bytes;
use kafka_protocol::{ResponseError::*, messages::InitProducerIdRequest};
use stripelog_engine::{Offset, Pending};
use stripelog_topics::belongings;

use super::{batches::*, rig::Rig};

/// Two records.
fn numbered(id: i64, epoch: i16, sequence: i32) -> Bytes {
    from_producer(
        &batch([0, 1].map(|it| (i64::from(sequence) + it).to_string())),
        id,
        epoch,
        sequence,
    )
}

/// Appends to `t` fail until this is dropped.
async fn break_log(rig: &Rig) -> Pending<Offset> {
    let failing = rig.partition("t", 0).log.append_at(Offset(u64::MAX), "");
    rig.topics.store().delete_key("none").await.unwrap();
    failing
}

#[tokio::test]
async fn a_resent_batch_gets_its_first_offset_also_after_a_restart() {
    let mut rig = Rig::new().await;
    let mut client = rig.connect().await;
    // In flight together, and among those of others, so that no offset is known in advance.
    for sequence in (0..12).step_by(2) {
        client.send_batch("t", 0, batch(["other"])).await;
        client.send_batch("t", 0, numbered(8, 0, sequence)).await;
        client.send_batch("t", 0, numbered(7, 0, sequence)).await;
    }
    client.send_batch("t", 0, numbered(7, 0, 10)).await;
    for _ in 0..18 {
        client.receive_offset().await.unwrap();
    }
    assert_eq!(client.receive_offset().await, Ok(28));
    for _ in 0..2 {
        let mut client = rig.connect().await;
        for (sequence, offset) in [(2, 8), (4, 13), (6, 18), (8, 23), (10, 28)] {
            assert_eq!(client.produce("t", numbered(7, 0, sequence)).await, Ok(offset));
        }
        assert_eq!(client.produce("t", numbered(7, 0, 0)).await, Err(OutOfOrderSequenceNumber));
        rig = rig.restart().await;
    }
    rig.partition("t", 0).log.trim(Offset(30)).await.unwrap();
    let mut client = rig.connect().await;
    assert_eq!(client.produce("t", numbered(7, 0, 10)).await, Err(DuplicateSequenceNumber));
    assert_eq!(client.produce("t", numbered(7, 0, 12)).await, Ok(30));
}

#[tokio::test]
async fn sequences_have_no_gaps_wrap_around_and_start_anew_with_an_epoch() {
    let rig = Rig::new().await;
    let mut client = rig.connect().await;
    for (epoch, sequence, expected) in [
        (0, i32::MAX, Ok(0)),
        (0, 3, Err(OutOfOrderSequenceNumber)),
        (0, 1, Ok(2)),
        (1, 3, Err(OutOfOrderSequenceNumber)),
        (1, 0, Ok(4)),
        (0, 3, Err(InvalidProducerEpoch)),
        (1, 1, Err(OutOfOrderSequenceNumber)),
        (1, 2, Ok(6)),
    ] {
        assert_eq!(client.produce("t", numbered(7, epoch, sequence)).await, expected);
    }
}

#[tokio::test]
async fn a_producer_goes_on_after_its_state_has_expired() {
    let rig = Rig::with(|it| it.kafka.max_producer_states = 10).await;
    let mut client = rig.connect().await;
    for id in 0..40 {
        client.produce("t", numbered(id, 0, 0)).await.unwrap();
    }
    let keys =
        rig.topics.store().keys(belongings::of_partition("t", 0, "producer/")).await.unwrap();
    assert!(keys.len() <= 11 && keys.iter().all(|(key, _)| !key.ends_with(b"producer/0")));
    assert_eq!(client.produce("t", numbered(39, 0, 0)).await, Ok(78));
    for _ in 0..2 {
        assert_eq!(client.produce("t", numbered(0, 0, 2)).await, Ok(80));
    }
}

#[tokio::test]
async fn a_topic_that_is_made_again_knows_no_producer_and_outlasts_its_old_states() {
    let rig = Rig::with(|it| it.kafka.max_producer_states = 2).await;
    let mut client = rig.connect().await;
    client.produce("t", numbered(7, 0, 0)).await.unwrap();
    rig.topics.delete("t").await.unwrap();
    client.metadata("t").await.unwrap();
    for (id, offset) in [(7, 0), (8, 2), (7, 0)] {
        assert_eq!(client.produce("t", numbered(id, 0, 0)).await, Ok(offset));
    }
    assert_eq!(rig.end(), 4);
}

#[tokio::test]
async fn no_batch_overtakes_one_that_failed_even_if_that_was_the_first() {
    let rig = Rig::new().await;
    let mut client = rig.connect().await;
    for first in [0, 4] {
        let broken = break_log(&rig).await;
        assert_eq!(client.produce("t", numbered(7, 0, first)).await, Err(KafkaStorageError));
        drop(broken);
        assert_eq!(
            client.produce("t", numbered(7, 0, first + 2)).await,
            Err(OutOfOrderSequenceNumber)
        );
        for sequence in [first, first + 2] {
            assert_eq!(client.produce("t", numbered(7, 0, sequence)).await, Ok(sequence.into()));
        }
    }
}

#[tokio::test]
async fn no_batch_overtakes_a_first_one_that_was_damaged() {
    let rig = Rig::new().await;
    let mut client = rig.connect().await;
    let mut damaged = numbered(7, 0, 0).to_vec();
    damaged[HEADER_BYTES + 6] ^= 1;
    assert_eq!(client.produce("t", damaged.into()).await, Err(CorruptMessage));
    assert_eq!(client.produce("t", numbered(7, 0, 2)).await, Err(OutOfOrderSequenceNumber));
    assert_eq!(client.produce("t", numbered(7, 0, 0)).await, Ok(0));
}

#[tokio::test]
async fn failures_lost_answers_and_restarts_neither_lose_nor_double_nor_reorder() {
    const RECORDS: i32 = 400;
    let (mut rig, mut rng) = (Rig::new().await, fastrand::Rng::with_seed(3));
    let (mut client, mut broken) = (rig.connect().await, None);
    let (mut acknowledged, mut in_flight) = (0, VecDeque::new());
    while acknowledged < RECORDS {
        let next = in_flight.back().map_or(acknowledged, |last| last + 2);
        match rng.u8(..200) {
            0 => {
                (broken, in_flight) = (None, VecDeque::new());
                rig = rig.restart().await;
                client = rig.connect().await;
            }
            1..8 => (client, in_flight) = (rig.connect().await, VecDeque::new()),
            8..14 if broken.is_none() => broken = Some(break_log(&rig).await),
            8..40 => broken = None,
            40..130 if in_flight.len() < 5 && next < RECORDS.min(acknowledged + 10) => {
                client.send_batch("t", 0, numbered(7, 0, next)).await;
                in_flight.push_back(next);
            }
            _ => {
                let Some(sequence) = in_flight.pop_front() else { continue };
                match client.receive_offset().await {
                    Ok(offset) => {
                        assert_eq!(offset, i64::from(sequence));
                        acknowledged = acknowledged.max(sequence + 2);
                    }
                    // Clients give up if the batch that they must send next is called out of order.
                    Err(OutOfOrderSequenceNumber) => assert!(sequence > acknowledged),
                    Err(error) => assert_eq!(error, KafkaStorageError),
                }
            }
        }
    }
    let expected: Vec<_> = (0..RECORDS).map(|it| format!("{it}:{it}")).collect();
    assert_eq!(texts(rig.connect().await.fetch("t", 0).await.unwrap()), expected);
}

#[tokio::test]
async fn no_id_is_given_twice() {
    let (mut rig, mut ids) = (Rig::new().await, HashSet::new());
    for count in [3, 3] {
        let mut client = rig.connect().await;
        for _ in 0..count {
            let request = InitProducerIdRequest::default().with_transactional_id(None);
            let id = client.call(&request, 4).await.producer_id.0;
            assert!(id >= 0 && ids.insert(id));
        }
        rig = rig.restart().await;
    }
}
