//! A store with one topic, and its index.

use std::time::Duration;

use prometheus_client::{encoding::text::encode, registry::Registry};
use stripelog_engine::{Init, Log, Store, Timestamp};
use stripelog_records::{Batch, Content, compact, json};
use stripelog_search::{Answer, Request, Search, SearchOptions};
use stripelog_topics::{Settings, Topics};
use tempfile::TempDir;

pub const TOPIC: &str = "t";
pub const ON: Settings = Settings { compress: None, index: Some(true) };
pub const OFF: Settings = Settings { compress: None, index: Some(false) };

/// So little memory that a few thousand records make many pieces, blobs and merges.
pub fn cramped() -> SearchOptions {
    SearchOptions { memory_bytes: 1 << 20, threads: 2, ..SearchOptions::default() }
}

pub fn request(query: &str) -> Request {
    Request { query: query.to_owned(), ..Request::default() }
}

/// `count` lines that each have the word `common` and a word of their own.
pub fn numbered(word: &str, count: usize) -> String {
    (0..count).map(|number| format!("common {word} n{number}\n")).collect()
}

pub struct Rig {
    pub topics: Topics,
    pub search: Search,
    pub options: SearchOptions,
    _folder: TempDir,
}

impl Rig {
    pub async fn new(partitions: u32, settings: Settings, options: SearchOptions) -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let path = folder.path().join("s");
        Init::new(&path).ssd_size(4 << 20).hdd_size(24 << 20).create().unwrap();
        let topics = Topics::open(Store::open(path).await.unwrap(), 1000).await.unwrap();
        topics.create(TOPIC, partitions, settings).await.unwrap();
        let search = Search::start(topics.clone(), options.clone());
        Self { topics, search, options, _folder: folder }
    }

    pub fn store(&self) -> &Store {
        self.topics.store()
    }

    pub fn log(&self, partition: u32) -> Log {
        self.topics.get(TOPIC).unwrap().partitions[&partition].log.clone()
    }

    /// Saves the index, and starts anew from what was saved.
    pub async fn restart(&mut self) {
        self.search.close().await;
        self.search = Search::start(self.topics.clone(), self.options.clone());
    }

    pub async fn append_lines(&self, partition: u32, lines: String) {
        self.log(partition).append(Batch::of_lines(lines.into()).entry).await.unwrap();
    }

    /// Appends lines of text or JSON with times of their own, and gives the first offset.
    pub async fn append_timed(&self, partition: u32, records: &[(i64, String)]) -> u64 {
        let mut builder = compact::Builder::new(true);
        for (time, text) in records {
            let mut tokens = Vec::new();
            let content = match json::scan_object(text.as_bytes(), &mut tokens) {
                Ok(()) => Content::Fields(&tokens),
                Err(_) => Content::Text(text.as_bytes()),
            };
            builder.push(Timestamp(*time), None, content);
        }
        let (log, batches) = (self.log(partition), builder.finish().into_iter());
        batches
            .fold(self.store().commit(), |commit, it| commit.append(&log, it.entry))
            .await
            .unwrap()[0]
            .0
    }

    /// On a busy machine the first try may go without the latest records.
    pub async fn ask(&self, request: Request) -> Answer {
        loop {
            let answer = self.search.query(TOPIC, request.clone()).await.unwrap();
            if answer.unindexed == 0 {
                return answer;
            }
        }
    }

    pub async fn total(&self, query: &str) -> u64 {
        self.ask(request(query)).await.total.unwrap()
    }

    pub fn metric(&self, name: &str) -> u64 {
        let (mut registry, mut text) = (Registry::default(), String::new());
        self.search.register(&mut registry);
        encode(&mut text, &registry).unwrap();
        text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap()
    }

    pub async fn blob_names(&self) -> Vec<String> {
        self.store().blobs("").await.unwrap().into_iter().map(|blob| blob.name).collect()
    }
}

/// Waits for work in the background.
pub async fn eventually(is_done: impl AsyncFn() -> bool) {
    let done = async {
        while !is_done().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), done).await.unwrap();
}
