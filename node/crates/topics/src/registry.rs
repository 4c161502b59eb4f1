//! The topics of a running node.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures_util::future::try_join_all;
use stripelog_engine::{Error, Retention, Store};
use tokio::sync::{Mutex, MutexGuard, watch};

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
    /// It is being filled on the store itself. A retry can work.
    #[error("the topic {0:?} is being imported; try again when that is done")]
    Reserved(String),
    /// The store refused.
    #[error(transparent)]
    Store(#[from] Error),
}

type Result<T> = std::result::Result<T, TopicError>;
type ByName = BTreeMap<String, Arc<Topic>>;

/// All topics. Looking one up asks nothing of the engine, and each change is one commit. Clones share one list.
#[derive(Clone)]
pub struct Topics {
    store: Store,
    max_partitions: usize,
    by_name: watch::Sender<ByName>,
    reserved: watch::Sender<BTreeSet<String>>,
    /// Held through each change. It says whether one has failed or was dropped halfway, so that the store may
    /// differ from the list.
    turn: Arc<Mutex<bool>>,
}

impl Topics {
    /// Finds the topics of `store`. Past `max_partitions` in all, it makes no more.
    pub async fn open(store: Store, max_partitions: usize) -> Result<Self> {
        // A store that cannot write can still be read, and each creation sweeps again.
        let _ = belongings::sweep(&store, None).await;
        let (by_name, reserved, turn) = Default::default();
        let topics = Self { store, max_partitions, by_name, reserved, turn };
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
        self.reload().await
    }

    /// Keeps those of `names` that are no topics yet from being listed or made, while their logs are
    /// filled on the store itself. The names of the call before become free, and it refreshes.
    pub async fn reserve(&self, mut names: BTreeSet<String>) -> Result<()> {
        let _turn = self.turn.lock().await;
        names.retain(|name| self.get(name).is_none());
        self.reserved.send_replace(names);
        self.reload().await
    }

    /// Fails if the name is [reserved](Topics::reserve).
    pub fn check_unreserved(&self, name: &str) -> Result<()> {
        match self.reserved.borrow().contains(name) {
            true => Err(TopicError::Reserved(name.to_owned())),
            false => Ok(()),
        }
    }

    async fn reload(&self) -> Result<()> {
        let mut numbers = BTreeMap::<String, Vec<u32>>::new();
        for log in self.store.logs().await?.iter().filter_map(|log| LogName::of_log(&log.name)) {
            numbers.entry(log.topic).or_default().push(log.partition);
        }
        numbers.retain(|name, _| self.check_unreserved(name).is_ok());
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
        self.change(name, |known| match known {
            Some(_) => Err(TopicError::Exists(name.to_owned())),
            None => Ok((width.max(1), settings)),
        })
        .await
    }

    /// Gives the topic, after making it if need be. `defaults` become the settings not yet chosen.
    pub async fn ensure(&self, name: &str, width: u32, defaults: Settings) -> Result<Arc<Topic>> {
        if let Some(topic) = self.get(name).filter(|it| it.settings.or(defaults) == it.settings) {
            return Ok(topic);
        }
        self.change(name, |known| {
            Ok(known.map_or((width.max(1), defaults), |it| (0, it.settings.or(defaults))))
        })
        .await
    }

    /// Makes the partitions below `width` that it lacks, with the retention of its first.
    pub async fn grow(&self, name: &str, width: u32) -> Result<Arc<Topic>> {
        self.change(name, |known| Ok((width, existing(name, known)?.settings))).await
    }

    /// Changes the settings that `chosen` has.
    pub async fn configure(&self, name: &str, chosen: Settings) -> Result<Arc<Topic>> {
        self.change(name, |known| Ok((0, chosen.or(existing(name, known)?.settings)))).await
    }

    /// Deletes a topic with its records and [`belongings`].
    pub async fn delete(&self, name: &str) -> Result<()> {
        let mut is_stale = self.take_turn().await?;
        let topic = existing(name, self.get(name))?;
        // Off the list first, so that whoever wants it next takes a turn, even if this is dropped.
        *is_stale = true;
        self.by_name.send_modify(|topics| drop(topics.remove(name)));
        let logs = topic.partitions.values().filter(|it| it.watch.offsets().is_ok());
        if let Err(error) =
            logs.fold(self.store.commit(), |commit, it| commit.delete_log(&it.log)).await
        {
            self.by_name.send_modify(|topics| drop(topics.insert(name.to_owned(), topic)));
            return Err(error.into());
        }
        *is_stale = false;
        Ok(belongings::sweep(&self.store, Some(name)).await?)
    }

    /// Fails if the node has no room for `more` partitions.
    pub fn check_room(&self, more: usize) -> Result<()> {
        let held: usize = self.by_name.borrow().values().map(|it| it.partitions.len()).sum();
        match more > 0 && held + more > self.max_partitions {
            true => Err(TopicError::TooManyPartitions(self.max_partitions)),
            false => Ok(()),
        }
    }

    async fn take_turn(&self) -> Result<MutexGuard<'_, bool>> {
        let mut is_stale = self.turn.lock().await;
        if *is_stale {
            self.store.settle().await;
            self.reload().await?;
            *is_stale = false;
        }
        Ok(is_stale)
    }

    /// Gives a topic the least width and the settings that `decide` wants, given the topic as it is.
    async fn change(
        &self,
        name: &str,
        decide: impl Fn(Option<Arc<Topic>>) -> Result<(u32, Settings)>,
    ) -> Result<Arc<Topic>> {
        check_topic(name)?;
        loop {
            let mut is_stale = self.take_turn().await?;
            self.check_unreserved(name)?;
            let known = self.get(name);
            let (width, settings) = decide(known.clone())?;
            let topic = known.map_or_else(
                || Topic { name: name.to_owned(), ..Topic::default() },
                Arc::unwrap_or_clone,
            );
            self.check_room(width as usize - topic.partitions.range(..width).count())?;
            *is_stale = true;
            let changed = match self.commit(topic, width, settings).await {
                // A command has made it since the list was last brought up to date.
                Err(Error::LogExists(_)) => continue,
                changed => Arc::new(changed?),
            };
            *is_stale = false;
            self.by_name
                .send_modify(|topics| drop(topics.insert(name.to_owned(), changed.clone())));
            return Ok(changed);
        }
    }

    async fn commit(
        &self,
        mut topic: Topic,
        width: u32,
        settings: Settings,
    ) -> stripelog_engine::Result<Topic> {
        let lacking = Vec::from_iter((0..width).filter(|it| !topic.partitions.contains_key(it)));
        let (mut commit, mut logs) = (self.store.commit(), Vec::new());
        if !lacking.is_empty() {
            belongings::sweep(&self.store, Some(&topic.name)).await?;
            let retention = match topic.partitions.values().next() {
                Some(first) => first.log.info().await?.retention,
                None => Retention::default(),
            };
            for partition in lacking {
                let log;
                (commit, log) = commit
                    .create_log(&LogName { topic: topic.name.clone(), partition }.to_string());
                if retention != Retention::default() {
                    commit = commit.retain(&log, retention);
                }
                logs.push((partition, log));
            }
        }
        if std::mem::replace(&mut topic.settings, settings) != settings {
            commit = settings.save(commit, &topic.name);
        } else if logs.is_empty() {
            return Ok(topic);
        }
        commit.await?;
        let made =
            try_join_all(logs.into_iter().map(|(number, log)| Partition::of(number, log))).await?;
        topic.partitions.extend(made.into_iter().map(|it| (it.number, it)));
        Ok(topic)
    }
}

fn existing(name: &str, known: Option<Arc<Topic>>) -> Result<Arc<Topic>> {
    known.ok_or_else(|| TopicError::Unknown(name.to_owned()))
}
