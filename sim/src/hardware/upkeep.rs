//! Measures a rebuild, and what it and a scan do to a writer, on a node that holds a sample of data.

use std::{cell::Cell, rc::Rc, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, future::try_join, stream};
use stripelog_disk::{Disk, Host};
use stripelog_engine::{Amendment, DiskChange, DiskId, Error, Result, Store, Tier};

use super::{Latency, Scenario, node::Node, writes::Writer};
use crate::{Fault, Spell};

const SAMPLE_LOG: &str = "sample";

/// How a node does while it has more to do than take writes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Upkeep {
    /// What an otherwise idle node rebuilds of a lost HDD in a second.
    pub rebuild_bytes_per_second: f64,
    /// The same under the load.
    pub loaded_rebuild_bytes_per_second: f64,
    /// Whether that goes onto the other HDDs, and not onto a replacement.
    pub is_spread: bool,
    /// That of commits under the load alone.
    pub usual_latency: Latency,
    /// While a lost HDD is rebuilt.
    pub latency_in_rebuild: Latency,
    /// While a reader scans old data as fast as it can.
    pub latency_in_scan: Latency,
    /// What that reader gets in a second.
    pub loaded_scan_bytes_per_second: f64,
}

/// A node whose first HDD holds up to `sample_bytes`. That one is larger by as much, so the bands of
/// the sample prefer it. Zeros take the simulated disks almost no memory.
fn prepare(scenario: &Scenario, sample_bytes: u64) -> Result<Node> {
    let (mut disks, mut layout) = (scenario.disks(), scenario.layout());
    disks[usize::from(scenario.ssds)].1 += sample_bytes;
    layout.zone_bytes = layout.zone_bytes.min(scenario.sample_zone.0);
    let bytes = sample_bytes * layout.data_code.data() as u64;
    let node = Node::open(scenario, &disks, layout)?;
    let store = node.store.clone();
    node.machine.block_on(async move {
        let (log, entry) =
            (store.log(SAMPLE_LOG).await?, Bytes::from(vec![0; store.bypass_bytes()]));
        let appends =
            stream::iter(0..bytes.div_ceil(entry.len() as u64)).map(|_| log.append(entry.clone()));
        appends.buffered(4).try_for_each(async |_| Ok(())).await?;
        store.flush().await
    })?;
    Ok(node)
}

/// Loses the first HDD while the store is closed, and replaces it if its shards have nowhere else to go.
fn lose_hdd(node: &mut Node, scenario: &Scenario) -> Result<bool> {
    let store = node.store.clone();
    node.machine.block_on(async move { store.close().await })?;
    node.machine.tier(Tier::Hdd)[0].afflict(Spell::lasting(Fault::Vanish));
    let is_spread = usize::from(scenario.hdds) > node.machine.layout.data_code.shards();
    if !is_spread {
        let name = node.plug_in_hdd(scenario).name().to_owned();
        let change = DiskChange::Replace { old: DiskId(scenario.ssds.into()), name };
        node.machine.block_on(node.machine.amend(Amendment::Disks(change)))?;
    }
    node.reopen(scenario)?;
    Ok(is_spread)
}

async fn left_to_rebuild(store: &Store) -> Result<f64> {
    Ok(store.status().await?.rebuild.map_or(0, |rebuild| rebuild.left_bytes) as f64)
}

async fn scan(store: &Store, bytes: &Cell<usize>, goes_on: &Cell<bool>) -> Result<()> {
    let log = store.open_log(SAMPLE_LOG).await?;
    while goes_on.get() {
        let mut reader = log.read(..);
        while goes_on.get()
            && let Some(entry) = reader.next().await?
        {
            bytes.set(bytes.get() + entry.data.len());
        }
    }
    Ok(())
}

/// Runs the load for as long as `goes_on`, and ends that if it is done first.
async fn load(writer: &Writer, goes_on: &Cell<bool>) -> Result<Latency> {
    let latency = writer.latency_under_load(|| goes_on.get()).await;
    goes_on.set(false);
    latency
}

pub(super) fn measure(scenario: &Scenario) -> Result<Upkeep> {
    let rate = |node: &Node, bytes: f64, began: Duration| {
        bytes / (node.machine.world.now() - began).as_secs_f64()
    };
    let mut node = prepare(scenario, scenario.sample.0)?;
    let is_spread = lose_hdd(&mut node, scenario)?;
    let (store, began) = (node.store.clone(), node.machine.world.now());
    let rebuilt = node.machine.block_on(async move {
        let bytes = left_to_rebuild(&store).await?;
        store.rebuild().await.map(|()| bytes)
    })?;
    let rebuild_bytes_per_second = rate(&node, rebuilt, began);
    drop(node);

    // The load ends long before a rebuild of all would.
    let mut node = prepare(scenario, scenario.sample.0 / 4)?;

    let (store, writer) = (node.store.clone(), Rc::new(Writer::new(&node, scenario)?));
    let alone = writer.clone();
    let usual_latency =
        node.machine.block_on(async move { load(&alone, &Cell::new(true)).await })?;
    let began = node.machine.world.now();
    let (latency_in_scan, scanned) = node.machine.block_on(async move {
        let (bytes, goes_on) = (Cell::new(0), Cell::new(true));
        let (latency, ()) =
            try_join(load(&writer, &goes_on), scan(&store, &bytes, &goes_on)).await?;
        Ok::<_, Error>((latency, bytes.get()))
    })?;
    let loaded_scan_bytes_per_second = rate(&node, scanned as f64, began);

    lose_hdd(&mut node, scenario)?;
    let (store, writer, began) =
        (node.store.clone(), Writer::new(&node, scenario)?, node.machine.world.now());
    let (goes_on, world) = (Rc::new(Cell::new(true)), node.machine.world.clone());
    let (latency_in_rebuild, rebuilt) = node.machine.block_on(async move {
        let (before, rebuilding, flag) =
            (left_to_rebuild(&store).await?, store.clone(), goes_on.clone());
        world.spawn(async move { flag.set(rebuilding.rebuild().await.is_err()) });
        let latency = load(&writer, &goes_on).await?;
        Ok::<_, Error>((latency, before - left_to_rebuild(&store).await?))
    })?;
    Ok(Upkeep {
        rebuild_bytes_per_second,
        loaded_rebuild_bytes_per_second: rate(&node, rebuilt, began),
        is_spread,
        usual_latency,
        latency_in_rebuild,
        latency_in_scan,
        loaded_scan_bytes_per_second,
    })
}
