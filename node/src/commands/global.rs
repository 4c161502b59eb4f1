//! What every command is given: its caller's console, and the way to its store.

use std::{path::Path, sync::Arc};

use anyhow::{Result, anyhow};
use stripelog_engine::{Amendment, Error, Folder, FolderError};

use crate::{
    console::Console,
    held::Held,
    serve::{Desk, Turn},
    share::{Access, Keeper},
};

/// The turn of the commands that edit the lists of disks.
pub const CHANGE_OF_DISKS: &str = "change of disks or salvage";

#[derive(Clone, Copy)]
pub struct Global<'a> {
    pub console: &'a Arc<dyn Console>,
    pub memory_bytes: Option<usize>,
    /// There if the command runs in the daemon.
    pub desk: Option<&'a Desk>,
}

/// Where a command that writes finds its store.
pub enum Site<'a> {
    Closed(Box<Access>),
    Daemon(&'a Desk),
}

impl<'a> Global<'a> {
    pub fn access(self, store: &Path) -> Result<Access> {
        Access::new(store.into(), self.memory_bytes).map_err(|error| match error.downcast_ref() {
            Some(Error::Folder(FolderError::NoStore(_))) => {
                anyhow!(
                    "{error}, or make a store with `stripelog init` or `--create`; if only the \
                     folder is lost, `stripelog find` makes it again"
                )
            }
            _ => error,
        })
    }

    pub fn site(self, store: &Path) -> Result<Site<'a>> {
        match self.desk {
            Some(desk) => Ok(Site::Daemon(desk)),
            None => Ok(Site::Closed(Box::new(self.access(store)?))),
        }
    }

    /// For a command of which two must not run at once. Without a daemon, no two writers do.
    pub fn take_turn(self, command: &'static str) -> Result<Option<Turn<'a>>> {
        self.desk.map(|desk| desk.take_turn(command)).transpose()
    }

    /// For `--create`.
    pub fn create_if_missing(self, store: &Path) -> Result<()> {
        // A daemon's is there, and the path is relative to another folder than the daemon's.
        if self.desk.is_none() {
            super::init::create_if_missing(store)?.iter().for_each(|it| self.console.say(it));
        }
        Ok(())
    }
}

impl Site<'_> {
    pub fn write<T>(&self, work: impl FnOnce(&Held) -> Result<T>) -> Result<T> {
        match self {
            Self::Closed(access) => access.write(work),
            Self::Daemon(desk) => {
                let held = desk.held();
                work(&Held { folder: Folder::read(held.folder.path())?, ..held })
            }
        }
    }

    /// Changes a store that opens only for reading.
    pub fn amend(&self, amendment: Amendment) -> Result<()> {
        match self {
            Self::Closed(access) => access.amend(amendment),
            Self::Daemon(desk) => desk.amend(amendment),
        }
    }
}
