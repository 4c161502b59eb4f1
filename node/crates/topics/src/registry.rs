//! The topics of a running node.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::future::try_join_all;
use stripelog_engine::{Error, Retention, Store};
use tokio::sync::{Mutex, watch};

use crate::{BadName, LogName, Partition, Settings, Topic, belongings, check_topic};

/// Why a topic could not be made, changed or deleted.
#[derive(Clone, Debug, thiserror::Error)]
pub enum TopicError {
    /// The name breaks a rule.
    #[error(transparent)]
    BadName(#[from] BadName),
    /// It was to be made, and is there.
    #[error("a topic named {0:?} exists already")]
    Exists(String),
    /// It was to be changed, and is not there.
    #[error("there is no topic named {0:?}")]
    Unknown(String),
    /// The node has a limit on the partitions of all topics together.
    #[error("the node would have more than {0} partitions; delete a topic, or raise the limit")]
    TooManyPartitions(usize),
    /// The store refused.
    #[error(transparent)]
    Store(#[from] Error),
}

type Result<T> = std::result::Result<T, TopicError>;
type ByName = BTreeMap<String, Arc<Topic>>;

/// All topics. Looking one up asks nothing of the engine. Clones share one list.
#[derive(Clone)]
pub struct Topics {
    store: Store,
    max_partitions: usize,
    by_name: watch::Sender<ByName>,
    /// Held through each change.
    turn: Arc<Mutex<()>>,
}

impl Topics {
    /// Finds the topics of `store`. Past `max_partitions` in all, it makes no more.
    pub async fn open(store: Store, max_partitions: usize) -> Result<Self> {
        // A store that cannot write can still be read, and each creation sweeps again.
        let _ = belongings::sweep(&store, None).await;
        let topics =
            Self { store, max_partitions, by_name: watch::Sender::default(), turn: Arc::default() };
        topics.refresh().await?;
        Ok(topics)
    }

    /// The store that they are in.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The topic of this name.
    pub fn get(&self, name: &str) -> Option<Arc<Topic>> {
        self.by_name.borrow().get(name).cloned()
    }

    /// In order of name.
    pub fn list(&self) -> Vec<Arc<Topic>> {
        self.by_name.borrow().values().cloned().collect()
    }

    /// Resolves once a topic has been made, changed or deleted since this call.
    pub fn changed(&self) -> impl Future<Output = ()> + use<> {
        let mut changes = self.by_name.subscribe();
        async move { drop(changes.changed().await) }
    }

    /// Tells, each time that it is asked, whether [`Topics::changed`] would have resolved.
    pub fn has_changed(&self) -> impl Fn() -> bool + Send + use<> {
        let changes = self.by_name.subscribe();
        move || changes.has_changed().unwrap_or(false)
    }

    /// Takes note of logs and settings that were made or deleted on the store itself.
    pub async fn refresh(&self) -> Result<()> {
        let _turn = self.turn.lock().await;
        let mut numbers = BTreeMap::<String, Vec<u32>>::new();
        for log in self.store.logs().await?.iter().filter_map(|log| LogName::of_log(&log.name)) {
            numbers.entry(log.topic).or_default().push(log.partition);
        }
        let found = try_join_all(numbers.into_iter().map(|(name, it)| self.find(name, it))).await?;
        let found = found.into_iter().filter(|topic| !topic.partitions.is_empty());
        self.by_name.send_replace(found.map(|it| (it.name.clone(), Arc::new(it))).collect());
        Ok(())
    }

    async fn find(&self, name: String, numbers: Vec<u32>) -> Result<Topic> {
        let known = self.get(&name);
        let partitions = try_join_all(numbers.into_iter().map(async |number| {
            let known = known.as_ref().and_then(|topic| topic.partitions.get(&number));
            if let Some(partition) = known.filter(|it| it.watch.offsets().is_ok()) {
                return Ok(Some(partition.clone()));
            }
            let log = LogName { topic: name.clone(), partition: number }.to_string();
            match async { Partition::of(number, self.store.open_log(&log).await?).await }.await {
                Err(Error::NoSuchLog(_)) => Ok(None),
                opened => opened.map(Some),
            }
        }));
        let partitions =
            partitions.await?.into_iter().flatten().map(|it| (it.number, it)).collect();
        let settings = match Settings::load(&self.store, &name).await {
            // Such a store takes no writes, and its logs can still be read.
            Err(Error::KeysUnknown(_)) => Settings::default(),
            loaded => loaded?,
        };
        Ok(Topic { name, settings, partitions })
    }

    /// Makes a topic of at least one partition.
    pub async fn create(&self, name: &str, width: u32, settings: Settings) -> Result<Arc<Topic>> {
        let _turn = self.turn.lock().await;
        match self.get(name) {
            Some(_) => Err(TopicError::Exists(name.to_owned())),
            None => self.make(name, width, settings).await,
        }
    }

    /// Gives the topic, after making it if need be. `defaults` become the settings not yet chosen.
    pub async fn ensure(&self, name: &str, width: u32, defaults: Settings) -> Result<Arc<Topic>> {
        if let Some(topic) = self.get(name).filter(|it| it.settings.or(defaults) == it.settings) {
            return Ok(topic);
        }
        let _turn = self.turn.lock().await;
        match self.get(name) {
            Some(topic) => self.change(&topic, 0, topic.settings.or(defaults)).await,
            None => self.make(name, width, defaults).await,
        }
    }

    /// Makes the partitions below `width` that it lacks, with the retention of its first.
    pub async fn grow(&self, name: &str, width: u32) -> Result<Arc<Topic>> {
        let _turn = self.turn.lock().await;
        let topic = self.existing(name)?;
        self.change(&topic, width, topic.settings).await
    }

    /// Changes the settings that `chosen` has.
    pub async fn configure(&self, name: &str, chosen: Settings) -> Result<Arc<Topic>> {
        let _turn = self.turn.lock().await;
        let topic = self.existing(name)?;
        self.change(&topic, 0, chosen.or(topic.settings)).await
    }

    /// Deletes a topic with its records and [`belongings`].
    pub async fn delete(&self, name: &str) -> Result<()> {
        let _turn = self.turn.lock().await;
        let topic = self.existing(name)?;
        let logs = topic.partitions.values().filter(|it| it.watch.offsets().is_ok());
        logs.fold(self.store.commit(), |commit, it| commit.delete_log(&it.log)).await?;
        self.by_name.send_modify(|topics| drop(topics.remove(name)));
        Ok(belongings::sweep(&self.store, Some(name)).await?)
    }

    /// Fails if the node has no room for `more` partitions.
    pub fn check_room(&self, more: usize) -> Result<()> {
        let held: usize = self.by_name.borrow().values().map(|it| it.partitions.len()).sum();
        match held + more > self.max_partitions {
            true => Err(TopicError::TooManyPartitions(self.max_partitions)),
            false => Ok(()),
        }
    }

    fn existing(&self, name: &str) -> Result<Arc<Topic>> {
        self.get(name).ok_or_else(|| TopicError::Unknown(name.to_owned()))
    }

    async fn make(&self, name: &str, width: u32, settings: Settings) -> Result<Arc<Topic>> {
        check_topic(name)?;
        let (name, partitions) = (name.to_owned(), BTreeMap::new());
        let empty = Topic { name, settings: Settings::default(), partitions };
        self.change(&empty, width.max(1), settings).await
    }

    async fn change(&self, topic: &Topic, width: u32, settings: Settings) -> Result<Arc<Topic>> {
        let mut changed = Topic { settings, ..topic.clone() };
        let lacking = width as usize - topic.partitions.range(..width).count();
        if lacking > 0 {
            self.check_room(lacking)?;
            belongings::sweep(&self.store, Some(&topic.name)).await?;
            let retention = match topic.partitions.values().next() {
                Some(first) => first.log.info().await?.retention,
                None => Retention::default(),
            };
            let numbers = (0..width).filter(|number| !topic.partitions.contains_key(number));
            let made = try_join_all(numbers.map(|it| self.make_partition(topic, it, retention)));
            changed.partitions.extend(made.await?.into_iter().map(|it| (it.number, it)));
        }
        if settings != topic.settings {
            settings.save(&self.store, &topic.name).await?;
        }
        let changed = Arc::new(changed);
        self.by_name.send_modify(|topics| drop(topics.insert(topic.name.clone(), changed.clone())));
        Ok(changed)
    }

    async fn make_partition(
        &self,
        topic: &Topic,
        partition: u32,
        retention: Retention,
    ) -> Result<Arc<Partition>> {
        let log =
            self.store.log(&LogName { topic: topic.name.clone(), partition }.to_string()).await?;
        if retention != Retention::default() {
            log.retain(retention).await?;
        }
        Ok(Partition::of(partition, log).await?)
    }
}
