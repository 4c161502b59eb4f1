//! An open store, as a command gets it.

use anyhow::Result;
use stripelog_access::Users;
use stripelog_engine::{Folder, Store};
use stripelog_search::Search;
use stripelog_topics::Topics;
use tokio::runtime::Handle;

use crate::settings;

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

    /// To be called after changing logs or users on the store itself.
    pub async fn refresh(&self) -> Result<()> {
        if let Some(daemon) = &self.daemon {
            daemon.users.refresh().await?;
            daemon.topics.refresh().await?;
        }
        Ok(())
    }
}
