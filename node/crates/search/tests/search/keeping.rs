//! The index follows what happens to its topic and its store.

use stripelog_engine::{Error, Offset};
use stripelog_records::Batch;
use stripelog_search::{Search, SearchError, SearchOptions};

use crate::rig::{OFF, ON, Rig, TOPIC, cramped, eventually, numbered, request};

#[tokio::test]
async fn fresh_records_are_found_before_anything_is_saved() {
    let mut rig = Rig::new(1, ON, SearchOptions::default()).await;
    for count in 1..=50 {
        rig.append_lines(0, numbered("x", 1)).await;
        assert_eq!(rig.total("x").await, count);
    }
    assert!(rig.blob_names().await.is_empty());
    assert!(rig.metric("index_pieces") < 20);

    rig.restart().await;
    assert_eq!(rig.blob_names().await, ["stripelog/topic/t/0/index/0-50"]);
    assert_eq!((rig.total("x").await, rig.metric("index_records_total")), (50, 0));
}

#[tokio::test]
async fn pieces_are_merged_and_expire_with_the_log() {
    let mut rig = Rig::new(1, ON, cramped()).await;
    for round in 1..=8 {
        rig.append_lines(0, numbered("x", 10)).await;
        assert_eq!(rig.total("x").await, 10 * round);
        rig.restart().await;
    }
    eventually(async || rig.blob_names().await == ["stripelog/topic/t/0/index/0-80"]).await;
    rig.append_lines(0, numbered("x", 11_920)).await;
    assert_eq!(rig.total("x").await, 12_000);

    rig.log(0).trim(Offset(11_990)).await.unwrap();
    assert_eq!(rig.total("x OR NOT x").await, 10);
    rig.log(0).trim(Offset(12_000)).await.unwrap();
    rig.append_lines(0, numbered("y", 1)).await;
    eventually(async || rig.blob_names().await.is_empty()).await;
    assert_eq!(rig.total("common").await, 1);
}

#[tokio::test]
async fn indexing_is_turned_on_late_and_off_again() {
    let rig = Rig::new(1, OFF, cramped()).await;
    rig.append_lines(0, numbered("x", 3000)).await;
    assert_eq!((rig.total("x").await, rig.metric("index_records_total")), (3000, 0));

    rig.topics.configure(TOPIC, ON).await.unwrap();
    rig.topics.grow(TOPIC, 2).await.unwrap();
    rig.append_lines(1, numbered("x", 5)).await;
    assert_eq!((rig.total("x").await, rig.metric("index_records_total")), (3005, 3005));
    eventually(async || !rig.blob_names().await.is_empty()).await;

    rig.topics.configure(TOPIC, OFF).await.unwrap();
    eventually(async || rig.blob_names().await.is_empty()).await;
    assert!(rig.store().keys("stripelog/topic/t/0/").await.unwrap().is_empty());
    assert_eq!(rig.total("x").await, 3005);
}

#[tokio::test]
async fn a_topic_made_again_inherits_nothing() {
    let mut rig = Rig::new(1, ON, cramped()).await;
    for (round, word) in ["first", "second", "third"].into_iter().enumerate() {
        rig.append_lines(0, numbered(word, 2000 + round)).await;
        assert_eq!(rig.total("first OR second OR third").await, 2000 + round as u64);
        // It is deleted while its index is at work.
        rig.append_lines(0, numbered(word, 2000)).await;
        rig.topics.delete(TOPIC).await.unwrap();
        let gone = rig.search.query(TOPIC, request(word)).await;
        assert!(matches!(gone, Err(SearchError::UnknownTopic(_))));
        rig.topics.create(TOPIC, 1, ON).await.unwrap();
    }
    rig.restart().await;
    assert!(rig.blob_names().await.is_empty());
}

#[tokio::test]
async fn a_spoiled_index_is_built_again() {
    let mut rig = Rig::new(1, ON, SearchOptions::default()).await;
    rig.append_lines(0, numbered("x", 500)).await;
    assert_eq!(rig.total("x").await, 500);
    rig.search.close().await;
    let name = rig.blob_names().await.remove(0);
    let len = rig.store().blob(&name).await.unwrap().len();
    rig.store().commit().delete_blob(&name).put_blob(&name, vec![7; len as usize]).await.unwrap();
    rig.restart().await;
    assert_eq!(rig.total("x").await, 500);

    for spoils_blob in [true, false] {
        rig.search.close().await;
        let spoiled = if spoils_blob {
            rig.store().delete_blob(&name)
        } else {
            rig.store().delete_key(&name)
        };
        spoiled.await.unwrap();
        rig.restart().await;
        assert_eq!(rig.total("x").await, 500);
    }
}

#[tokio::test]
async fn a_search_that_may_not_write_does_not() {
    let mut rig = Rig::new(1, ON, cramped()).await;
    rig.search.close().await;
    rig.append_lines(0, numbered("x", 15_000)).await;
    rig.search = Search::read_only(rig.topics.clone(), cramped());
    assert_eq!(rig.total("x").await, 15_000);
    assert!(rig.metric("index_records_total") < 15_000, "it kept more than its memory holds");
    rig.search.close().await;
    assert!(rig.blob_names().await.is_empty());
}

#[tokio::test]
async fn a_full_store_answers_and_its_index_expires() {
    let mut rig = Rig::new(2, ON, cramped()).await;
    rig.append_lines(0, numbered("x", 3000)).await;
    assert_eq!(rig.total("x").await, 3000);
    rig.search.close().await;
    rig.append_lines(1, numbered("x", 15_000)).await;
    let ballast = rig.store().log("ballast").await.unwrap();
    for bytes in [4 << 20, 256 << 10, 8 << 10] {
        let refusal = loop {
            if let Err(error) = ballast.append(vec![1; bytes]).await {
                break error;
            }
        };
        assert!(matches!(refusal, Error::Full));
    }
    rig.restart().await;
    assert_eq!(rig.total("x").await, 18_000);
    assert!(rig.metric("index_failures_total") > 0);

    rig.log(0).trim(Offset(3000)).await.unwrap();
    rig.restart().await;
    eventually(async || !rig.blob_names().await.iter().any(|name| name.contains("/t/0/"))).await;
}

#[tokio::test]
async fn many_topics_share_one_budget() {
    let rig = Rig::new(1, ON, cramped()).await;
    let names = Vec::from_iter((0..100).map(|number| format!("topic{number}")));
    for name in &names {
        let topic = rig.topics.create(name, 1, ON).await.unwrap();
        topic.partitions[&0]
            .log
            .append(Batch::of_lines(numbered(name, 100).into()).entry)
            .await
            .unwrap();
    }
    for name in &names {
        assert_eq!(rig.search.query(name, request(name)).await.unwrap().total, Some(100));
    }
    eventually(async || rig.metric("index_unsaved_bytes") <= cramped().memory_bytes as u64 / 8)
        .await;
}
