//! A small store with something of every kind in it, and a user who tries everything on it.

use std::rc::Rc;

use futures_lite::future::or;
use stripelog_disk::{Disk, Tier};

use super::{
    Verdict,
    memory::{EmptyBay, MemoryDisk, finish, host},
};
use crate::{Layout, Log, Options, Result, Store, embed};

const TIERS: [Tier; 5] = [Tier::Ssd, Tier::Ssd, Tier::Hdd, Tier::Hdd, Tier::Hdd];
const BYPASS_BYTES: usize = 2000;

/// The disks of a store, in the order of their numbers.
pub(super) struct Disks(pub Vec<Rc<MemoryDisk>>);

pub(super) fn options() -> Options {
    Options { bypass_bytes: BYPASS_BYTES, chunk_bytes: 64, index_fanout: 3, ..Options::default() }
}

impl Disks {
    /// The store after a checkpoint and a crash, with an empty WAL.
    pub fn sample() -> Self {
        thread_local!(static SAMPLE: Disks = Disks::fill());
        SAMPLE.with(|disks| Self(disks.0.iter().map(|disk| Rc::new((**disk).clone())).collect()))
    }

    fn fill() -> Self {
        let disks = Self(TIERS.map(|_| Rc::default()).into());
        let layout = Layout {
            ssd_ring_bytes: 64 << 10,
            hdd_ring_bytes: 64 << 10,
            zone_bytes: 32 << 10,
            ..Layout::for_disks(&TIERS.map(|tier| (tier, 0)))
        };
        let tiered: Vec<_> = TIERS.into_iter().zip(disks.offered()).collect();
        finish(embed::format(host(), &tiered, &layout)).expect("the layout suits the disks");
        let filled = disks.run(async |store| {
            let log = store.log("log").await?;
            for length in [40, 40, 40, BYPASS_BYTES, 40, 40, 10, 10] {
                log.append(vec![7; length]).await?;
                if length == BYPASS_BYTES {
                    log.seal().await?;
                }
            }
            store.put_blob("blob", vec![8; 3 * BYPASS_BYTES]).await?;
            store.put_key("key", "value").await?;
            store.flush().await
        });
        filled.expect("the disks work");
        disks
    }

    pub fn offered(&self) -> Vec<Rc<dyn Disk>> {
        self.0.iter().map(|disk| disk.clone() as Rc<dyn Disk>).collect()
    }

    pub fn machine(&self) -> embed::Machine {
        embed::Machine {
            host: host(),
            disks: self.offered(),
            bay: Rc::new(EmptyBay),
            expected: None,
        }
    }

    /// Opens the store, does `work`, and crashes.
    fn run<T>(&self, work: impl AsyncFnOnce(&Store) -> Result<T>) -> Result<T> {
        let (store, engine) = embed::start(self.machine(), options());
        finish(or(async { work(&store.await?).await }, async {
            drop(engine.await);
            std::future::pending().await
        }))
    }

    /// Reads, extends and then deletes everything in the store, whatever errors it gives.
    pub fn try_everything(&self) -> Verdict {
        let outcome = self.run(async |store| {
            let mut worked = store.status().await.is_ok() & store.keys("").await.is_ok();
            let mut logs = Vec::new();
            for info in store.logs().await? {
                let log = store.open_log(&info.name).await?;
                worked &= read(&log).await.is_ok() & extend(&log).await.is_ok();
                logs.push(log);
            }
            for blob in store.blobs("").await? {
                worked &= read_blob(store, &blob.name).await.is_ok();
                worked &= store.delete_blob(&blob.name).await.is_ok();
            }
            worked &= store.log("new").await.is_ok() & store.flush().await.is_ok();
            worked &= store.scrub().await.is_ok() & store.tidy().await.is_ok();
            for log in logs {
                worked &= read(&log).await.is_ok() & log.delete().await.is_ok();
            }
            Ok(worked & store.close().await.is_ok())
        });
        Verdict::of(outcome.unwrap_or(false))
    }
}

async fn read(log: &Log) -> Result<()> {
    log.segments().await?;
    let mut reader = log.read(..);
    while reader.next().await?.is_some() {}
    Ok(())
}

async fn extend(log: &Log) -> Result<()> {
    log.append("small").await?;
    log.append(vec![9; BYPASS_BYTES]).await?;
    log.seal().await?;
    log.trim(log.info().await?.start + 1).await
}

async fn read_blob(store: &Store, name: &str) -> Result<()> {
    let blob = store.blob(name).await?;
    blob.read(blob.len() / 2..).await?;
    blob.read(..).await.map(drop)
}
