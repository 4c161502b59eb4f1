//! Odd records, and searches that ask for too much.

use std::time::Duration;

use futures_util::future::join_all;
use stripelog_search::{
    Request, SearchError, SearchOptions,
    limits::{MAX_PAGE_BYTES, MAX_RECORD_WORDS},
};

use crate::rig::{OFF, ON, Rig, TOPIC, numbered, request};

#[tokio::test]
async fn a_hundred_thousand_field_names_are_found() {
    let rig = Rig::new(1, ON, SearchOptions { memory_bytes: 64 << 20, ..Default::default() }).await;
    let record = |first: usize| {
        let fields = Vec::from_iter(
            (first..first + 100).map(|it| format!("\"f{it}\":\"same v{}\"", it % 7)),
        );
        format!("{{{}}}\n", fields.join(","))
    };
    rig.append_lines(0, (0..100_000).step_by(100).map(record).collect()).await;
    for (query, total) in
        [("f99999:v4", 1), ("f99999:v5", 0), ("f0:* OR f54321:\"same v1\"", 2), ("v3", 1000)]
    {
        assert_eq!(rig.total(query).await, total, "{query}");
    }
}

#[tokio::test]
async fn long_words_long_names_and_other_bytes_give_no_wrong_hits() {
    let rig = Rig::new(1, ON, SearchOptions::default()).await;
    let (word, name) = ("w".repeat(8000), "n".repeat(512));
    let lines = format!(
        "{word}\n{}\n{{\"{name}\":1}}\n{{\"{name}{name}\":1}}\n{{\"\":\"e\"}}\n{{}}\n\n",
        word.repeat(9)
    );
    rig.append_lines(0, lines).await;
    rig.log(0).append(&b"left\xFFright\0\xC3"[..]).await.unwrap();
    for (query, total) in [
        (word.clone(), 1),
        (format!("{word}*"), 2),
        (format!("{name}:1"), 1),
        ("\"\":e".to_owned(), 1),
        ("\"left right\"".to_owned(), 1),
        (String::new(), 8),
    ] {
        assert_eq!(rig.total(&query).await, total, "{query:.20}");
    }
}

#[tokio::test]
async fn colours_and_colons_in_a_message_hide_nothing() {
    let rig = Rig::new(1, ON, SearchOptions::default()).await;
    let message = r"\u001b[31mERROR\u001b[0m at main.rs:42 错误:超时 ab:cd:12::1";
    rig.append_lines(0, format!("{{\"msg\":\"{message}\"}}\n")).await;
    assert_eq!(rig.total("error main.rs:42 错误:超时 ab:cd:12::1").await, 1);
}

#[tokio::test]
async fn a_record_with_too_many_words_is_owned_up_to() {
    let rig = Rig::new(1, ON, SearchOptions::default()).await;
    rig.append_lines(0, "a ".repeat(MAX_RECORD_WORDS) + "z\n").await;
    let answer = rig.search.query(TOPIC, request("a NOT z")).await.unwrap();
    assert_eq!((answer.total, answer.unindexed), (Some(1), 1));
}

#[tokio::test]
async fn a_prefix_stands_for_any_number_of_words() {
    let rig = Rig::new(1, ON, SearchOptions::default()).await;
    rig.append_lines(0, numbered("x", 5000)).await;
    assert_eq!([rig.total("n*").await, rig.total("\"common x n\"*").await], [5000; 2]);
}

#[tokio::test]
async fn a_page_of_large_records_ends_early() {
    let rig = Rig::new(1, ON, SearchOptions::default()).await;
    for _ in 0..3 {
        rig.log(0).append(vec![b' '; MAX_PAGE_BYTES / 2 + 1]).await.unwrap();
    }
    let first = rig.ask(request("")).await;
    let second = rig.ask(Request { page: first.next, ..request("") }).await;
    let offsets =
        [&first, &second].map(|page| Vec::from_iter(page.hits.iter().map(|hit| hit.offset)));
    assert_eq!((offsets, second.next), ([vec![2, 1], vec![0]], None));

    let kept = [rig.ask(request("")).await, rig.ask(request("")).await];
    let mut waiting = std::pin::pin!(rig.ask(request("")));
    assert!(tokio::time::timeout(Duration::from_millis(200), &mut waiting).await.is_err());
    drop(kept);
    assert_eq!(waiting.await, first);
}

#[tokio::test]
async fn time_and_the_number_of_searches_are_limited() {
    let mut rig = Rig::new(1, OFF, SearchOptions { max_searches: 1, ..Default::default() }).await;
    rig.append_lines(0, numbered("x", 10)).await;
    let answers = join_all((0..20).map(|_| rig.search.query(TOPIC, request("x")))).await;
    assert_eq!(answers.iter().filter(|it| matches!(it, Err(SearchError::Busy))).count(), 3);

    rig.append_lines(0, numbered("x", 100_000)).await;
    rig.options.timeout = Duration::ZERO;
    rig.restart().await;
    assert!(matches!(rig.search.query(TOPIC, request("x")).await, Err(SearchError::TimedOut(_))));
    rig.topics.configure(TOPIC, ON).await.unwrap();
    assert!(matches!(rig.search.query(TOPIC, request("x")).await, Err(SearchError::CatchingUp(_))));
}
