//! An open store, as a command gets it.

use std::collections::BTreeSet;

use anyhow::Result;
use stripelog_access::Users;
use stripelog_engine::{Folder, Log, Store, Wait};
use stripelog_search::Search;
use stripelog_topics::Topics;
use tokio::runtime::Handle;

use crate::{console::Console, name::ExistingName, settings};

#[derive(Clone)]
pub struct Held {
    pub store: Store,
    pub folder: Folder,
    pub daemon: Option<Running>,
}

/// What a daemon keeps in memory of its store, and a command must keep in step with it.
#[derive(Clone)]
pub struct Running {
    pub topics: Topics,
    pub users: Users,
    pub search: Search,
    pub runtime: Handle,
}

impl Held {
    /// The daemon's, or else found anew.
    pub async fn topics(&self) -> Result<Topics> {
        match &self.daemon {
            Some(daemon) => Ok(daemon.topics.clone()),
            None => {
                let max_partitions = settings::read(&self.folder)?.max_partitions;
                Ok(Topics::open(self.store.clone(), max_partitions).await?)
            }
        }
    }

    /// Likewise.
    pub async fn users(&self) -> Result<Users> {
        match &self.daemon {
            Some(daemon) => Ok(daemon.users.clone()),
            None => Ok(Users::open(self.store.clone()).await?),
        }
    }

    /// Opens the log that a command names.
    pub fn log(&self, name: &ExistingName, console: &dyn Console) -> Result<Log> {
        name.shortfall(&self.store).wait().into_iter().for_each(|warning| console.warn(warning));
        name.open(&self.store).wait()
    }

    /// Keeps a daemon's clients from making these topics while `fill` does.
    pub fn reserving<T>(
        &self,
        topics: BTreeSet<String>,
        fill: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Some(daemon) = &self.daemon else { return fill() };
        let filled = daemon.topics.reserve(topics).wait().map_err(Into::into).and_then(|()| fill());
        let freed = daemon.topics.reserve(BTreeSet::new()).wait();
        let noted = daemon.users.refresh().wait();
        let value = filled?;
        freed?;
        noted?;
        Ok(value)
    }

    /// To be called after making or deleting logs on the store itself.
    pub async fn refresh(&self) -> Result<()> {
        if let Some(daemon) = &self.daemon {
            daemon.topics.refresh().await?;
        }
        Ok(())
    }
}
