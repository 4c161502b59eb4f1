use bytes::Bytes;
use prometheus_client::registry::Registry;
use stripelog_access::{AccessOptions, Gate};
use stripelog_engine::{Init, Store};
use stripelog_topics::Topics;
use tempfile::TempDir;

use crate::{Encoding, Format, Intake, IntakeError, IntakeOptions, Request, Taken};

pub struct Rig {
    pub intake: Intake,
    pub topics: Topics,
    gate: Gate,
    _folder: TempDir,
}

#[derive(Debug)]
pub struct Stored {
    pub time: i64,
    pub key: Option<Vec<u8>>,
    pub value: Vec<u8>,
}

impl Rig {
    pub async fn new() -> Self {
        Self::with(IntakeOptions::default()).await
    }

    /// With the least memory that a gate can have.
    pub async fn with(options: IntakeOptions) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Init::new(&folder).ssd_size(3 << 20).hdd_size(32 << 20).create().unwrap();
        let store = Store::open(&folder).await.unwrap();
        let access = AccessOptions { memory_bytes: 1 << 20, ..AccessOptions::default() };
        let gate = Gate::open(store.clone(), access).await.unwrap();
        let topics = Topics::open(store, 100).await.unwrap();
        let options = IntakeOptions { time_zone: Some(jiff::tz::TimeZone::UTC), ..options };
        Self {
            intake: Intake::new(topics.clone(), gate.clone(), options),
            topics,
            gate,
            _folder: folder,
        }
    }

    /// For the topic `t`.
    pub async fn request(&self, format: Format, body: impl AsRef<[u8]>) -> Request {
        let body = Bytes::copy_from_slice(body.as_ref());
        let permit = self.gate.reserve(body.len()).await;
        Request {
            topic: "t".to_owned(),
            format,
            encoding: Encoding::Identity,
            key: None,
            body,
            permit,
        }
    }

    pub async fn take(&self, format: Format, body: impl AsRef<[u8]>) -> Result<Taken, IntakeError> {
        self.intake.take(self.request(format, body).await).await
    }

    /// The records that a body becomes, with odd bytes escaped, and how many did not parse.
    pub async fn echo(&self, format: Format, body: impl AsRef<[u8]>) -> (Vec<String>, u64) {
        let taken = self.take(format, body).await.unwrap();
        let stored = self.read("t", 0).await.split_off(taken.offset.unwrap() as usize);
        assert_eq!(stored.len() as u64, taken.records);
        let shown = stored.into_iter().map(|it| {
            String::from_utf8(it.value)
                .unwrap_or_else(|it| it.as_bytes().escape_ascii().to_string())
        });
        (shown.collect(), taken.unparsed)
    }

    pub async fn read(&self, topic: &str, partition: u32) -> Vec<Stored> {
        let mut reader = self.topics.get(topic).unwrap().partitions[&partition].log.read(..);
        let mut stored = Vec::new();
        while let Some(entry) = reader.next().await.unwrap() {
            stripelog_records::for_each(&entry, entry.offset.0..entry.end().0, |it| {
                let (key, value) = (it.key.map(Vec::from), it.value.unwrap().to_vec());
                stored.push(Stored { time: it.time.0, key, value });
            })
            .unwrap();
        }
        stored
    }

    pub fn metrics(&self) -> String {
        let (mut registry, mut text) = (Registry::default(), String::new());
        self.intake.register(&mut registry);
        self.gate.register(&mut registry);
        prometheus_client::encoding::text::encode(&mut text, &registry).unwrap();
        text
    }
}

/// The status and the message.
#[track_caller]
pub fn refusal(result: Result<Taken, IntakeError>) -> String {
    let error = result.unwrap_err();
    format!("{} {error}", error.status())
}
