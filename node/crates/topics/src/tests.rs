use std::{future::pending, pin::pin, time::Duration};

use futures_util::FutureExt;
use stripelog_engine::{Layout, Options, Retention, Tier};
use stripelog_sim::{Machine, Tear, World};

use crate::{Settings, TopicError, Topics, belongings};

const INDEXED: Settings = Settings { compress: None, index: Some(true) };

struct Rig(Machine);

impl Rig {
    fn new() -> Self {
        let disks = [[(Tier::Ssd, 4 << 20); 2], [(Tier::Hdd, 64 << 20); 2]].concat();
        Self(Machine::new(World::new(1), &disks, Layout::for_disks(&disks)).unwrap())
    }

    fn open(&self) -> Topics {
        self.wait(Topics::open(self.0.open(Options::default()).unwrap(), 10)).unwrap()
    }

    /// Drops the future if it has not ended after `steps` of the machine.
    fn within<T>(&self, mut steps: usize, future: impl Future<Output = T>) -> Option<T> {
        let (mut future, mut outcome) = (pin!(future), None);
        self.0.run_until(pending::<()>(), || {
            outcome = future.as_mut().now_or_never();
            steps -= 1;
            outcome.is_some() || steps == 0
        });
        outcome
    }

    fn wait<T>(&self, future: impl Future<Output = T>) -> T {
        self.within(usize::MAX, future).unwrap()
    }
}

#[test]
fn a_power_cut_leaves_a_new_topic_whole_or_absent() {
    for steps in 1.. {
        let rig = Rig::new();
        let topics = rig.open();
        let is_done = rig.within(steps, topics.create("app", 3, INDEXED)).is_some();
        rig.0.cut_power(|| Tear::KeepAll);
        let found = rig.open().get("app").map(|it| (it.partitions.len(), it.settings));
        assert!(found == Some((3, INDEXED)) || found.is_none() && !is_done, "{found:?}");
        if is_done {
            return assert!(steps > 2);
        }
    }
}

#[test]
fn a_change_that_is_dropped_halfway_leaves_a_topic_that_takes_records() {
    for steps in 1..40 {
        let rig = Rig::new();
        let topics = rig.open();
        rig.within(steps, topics.create("app", 2, INDEXED));
        rig.wait(topics.ensure("app", 2, INDEXED)).unwrap();
        rig.within(steps, topics.delete("app"));
        let topic = rig.wait(topics.ensure("app", 2, INDEXED)).unwrap();
        rig.wait(topic.partitions[&1].log.append("record")).unwrap();
    }
}

#[test]
fn new_partitions_fill_holes_and_get_the_retention_of_the_first() {
    let rig = Rig::new();
    let topics = rig.open();
    let retention = Retention { age: Some(Duration::from_secs(60)), bytes: None };
    let log = rig.wait(topics.store().log("app/1")).unwrap();
    rig.wait(log.retain(retention)).unwrap();
    // The list has not heard of that log yet.
    assert!(matches!(rig.wait(topics.create("app", 2, INDEXED)), Err(TopicError::Exists(_))));

    let topic = rig.wait(topics.grow("app", 3)).unwrap();
    assert_eq!(Vec::from_iter(topic.partitions.keys().copied()), [0, 1, 2]);
    for partition in topic.partitions.values() {
        assert_eq!(rig.wait(partition.log.info()).unwrap().retention, retention);
    }
    assert!(matches!(rig.wait(topics.grow("app", 11)), Err(TopicError::TooManyPartitions(10))));
}

#[test]
fn belongings_go_with_their_owner_and_no_other() {
    let rig = Rig::new();
    let (topics, of) = (rig.open(), belongings::of_partition);
    let store = topics.store();
    let topic = rig.wait(topics.create("app", 2, INDEXED)).unwrap();
    rig.wait(topics.create("app2", 1, Settings::default())).unwrap();
    for name in [of("app", 0, "item"), of("app", 1, "item"), of("app2", 0, "item")] {
        rig.wait(store.commit().put_key(&name, "value").put_blob(&name, "bytes").submit()).unwrap();
    }
    let counts = || {
        let keys = rig.wait(store.keys(belongings::PREFIX)).unwrap();
        (keys.len(), rig.wait(store.blobs(belongings::PREFIX)).unwrap().len())
    };

    rig.wait(topic.partitions[&1].log.delete()).unwrap();
    rig.wait(topics.refresh()).unwrap();
    rig.wait(topics.grow("app", 2)).unwrap();
    assert_eq!(counts(), (3, 2));
    rig.wait(topics.delete("app")).unwrap();
    assert_eq!(counts(), (1, 1));
}
