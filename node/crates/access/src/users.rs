//! The users of a store, each a key that holds verifiers and grants.

use std::{collections::BTreeMap, sync::Arc};

use prost::Message;
use stripelog_engine::{Error, Store};
use tokio::sync::{Mutex, watch};

use crate::{
    rights::Grant,
    verifier::{Mechanism, Verifier},
};

/// What the keys that hold users start with.
pub const USER_KEY_PREFIX: &str = "stripelog/user/";
const MAX_NAME_CHARS: usize = 128;
const MAX_PASSWORD_BYTES: usize = 1024;

/// Why a user could not be read, made, changed or removed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum UserError {
    /// The name breaks a rule.
    #[error("a user's name is 1 to {MAX_NAME_CHARS} of a-z, A-Z, 0-9, '.', '_', '-' and '@'")]
    BadName,
    /// The password breaks a rule.
    #[error("a password is 1 to {MAX_PASSWORD_BYTES} bytes long, without control characters")]
    BadPassword,
    /// It was to be made, and is there.
    #[error("a user named {0:?} exists already")]
    Exists(String),
    /// It was to be changed, and is not there.
    #[error("there is no user named {0:?}")]
    Unknown(String),
    /// The store refused.
    #[error(transparent)]
    Store(#[from] Error),
}

type Result<T> = std::result::Result<T, UserError>;

/// What can be shown of a user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    /// The name to log in with.
    pub name: String,
    /// In order.
    pub grants: Vec<Grant>,
}

/// The value of a user's key.
#[derive(Clone, Message)]
#[prost(skip_debug)]
struct Stored {
    #[prost(message, optional, tag = "1")]
    sha256: Option<Verifier>,
    #[prost(message, optional, tag = "2")]
    sha512: Option<Verifier>,
    /// As text. One that this release does not know allows nothing.
    #[prost(string, repeated, tag = "3")]
    grants: Vec<String>,
}

impl Stored {
    fn set_password(&mut self, password: &str) -> Result<()> {
        if !(1..=MAX_PASSWORD_BYTES).contains(&password.len())
            || password.contains(char::is_control)
        {
            return Err(UserError::BadPassword);
        }
        [self.sha256, self.sha512] = [Mechanism::Sha256, Mechanism::Sha512]
            .map(|it| Some(Verifier::new(it, password.as_bytes())));
        Ok(())
    }

    fn set_grants(&mut self, grants: &[Grant]) {
        self.grants = grants.iter().map(Grant::to_string).collect();
        self.grants.sort();
        self.grants.dedup();
    }
}

/// A user as of one moment.
pub(crate) struct Account {
    pub user: User,
    stored: Stored,
}

impl Account {
    /// A key that cannot be decoded still counts as a user, who cannot log in.
    fn decode(name: String, value: &[u8]) -> Self {
        let stored = Stored::decode(value).unwrap_or_default();
        let grants = stored.grants.iter().filter_map(|it| it.parse().ok()).collect();
        Self { user: User { name, grants }, stored }
    }

    pub fn verifier(&self, mechanism: Mechanism) -> Option<&Verifier> {
        match mechanism {
            Mechanism::Sha256 => self.stored.sha256.as_ref(),
            Mechanism::Sha512 => self.stored.sha512.as_ref(),
        }
    }

    /// Salts are random, so this also tells a user from an earlier one of that name.
    pub fn has_password_of(&self, other: &Self) -> bool {
        self.stored.sha256 == other.stored.sha256
    }
}

/// Who can use the node now.
#[derive(Default)]
pub(crate) struct Roll {
    pub accounts: BTreeMap<String, Arc<Account>>,
    /// Whether other machines can connect.
    is_exposed: bool,
    /// Whether anonymous clients stay out even when no user is left.
    is_locked: bool,
}

impl Roll {
    pub fn admits_anonymous(&self) -> bool {
        self.accounts.is_empty() && !self.is_locked
    }

    fn lock_if_due(&mut self) {
        self.is_locked |= self.is_exposed && !self.accounts.is_empty();
    }
}

/// The users of a store. Clones share one list, and a change reaches the connections of its
/// [`Gate`](crate::Gate) before the call returns.
#[derive(Clone)]
pub struct Users {
    store: Store,
    roll: watch::Sender<Roll>,
    /// Held through each reading, so that an older list never replaces a newer one.
    turn: Arc<Mutex<()>>,
}

impl Users {
    /// Reads those of `store`.
    pub async fn open(store: Store) -> Result<Self> {
        let users = Self::unread(store, false);
        users.refresh().await?;
        Ok(users)
    }

    pub(crate) fn unread(store: Store, is_locked: bool) -> Self {
        let roll = watch::Sender::new(Roll { is_locked, ..Roll::default() });
        Self { store, roll, turn: Arc::default() }
    }

    /// Takes note of changes that were made through another `Users`, or on the store itself.
    pub async fn refresh(&self) -> Result<()> {
        let _turn = self.turn.lock().await;
        let accounts = self.store.keys(USER_KEY_PREFIX).await?.into_iter().map(|(key, value)| {
            let name = String::from_utf8_lossy(&key[USER_KEY_PREFIX.len()..]).into_owned();
            (name.clone(), Arc::new(Account::decode(name, &value)))
        });
        let accounts = accounts.collect();
        self.roll.send_modify(|roll| {
            roll.accounts = accounts;
            roll.lock_if_due();
        });
        Ok(())
    }

    /// In order of name.
    pub fn list(&self) -> Vec<User> {
        self.roll.borrow().accounts.values().map(|it| it.user.clone()).collect()
    }

    /// Makes a user. Hashing the password holds the thread for some milliseconds.
    pub async fn add(&self, name: &str, password: &str, grants: &[Grant]) -> Result<()> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-@".contains(c);
        if !((1..=MAX_NAME_CHARS).contains(&name.len()) && name.chars().all(is_allowed)) {
            return Err(UserError::BadName);
        }
        let mut stored = Stored::default();
        stored.set_password(password)?;
        stored.set_grants(grants);
        match self.store.put_key_if(key_of(name), None, stored.encode_to_vec()).await {
            Err(Error::KeyMismatch { .. }) => return Err(UserError::Exists(name.to_owned())),
            written => written?,
        }
        self.refresh().await
    }

    /// Changes a password, which logs out those who gave the old one.
    pub async fn set_password(&self, name: &str, password: &str) -> Result<()> {
        self.change(name, |mut stored| stored.set_password(password).map(|()| Some(stored))).await
    }

    /// Replaces a user's grants.
    pub async fn set_grants(&self, name: &str, grants: &[Grant]) -> Result<()> {
        let edit = |mut stored: Stored| {
            stored.set_grants(grants);
            Ok(Some(stored))
        };
        self.change(name, edit).await
    }

    /// Removes a user, who is logged out.
    pub async fn remove(&self, name: &str) -> Result<()> {
        self.change(name, |_| Ok(None)).await
    }

    async fn change(
        &self,
        name: &str,
        edit: impl Fn(Stored) -> Result<Option<Stored>>,
    ) -> Result<()> {
        let key = key_of(name);
        loop {
            let old =
                self.store.key(&key).await?.ok_or_else(|| UserError::Unknown(name.to_owned()))?;
            let commit = self.store.commit().expect_key(&key, Some(&old));
            let commit = match edit(Stored::decode(old).unwrap_or_default())? {
                Some(new) => commit.put_key(&key, new.encode_to_vec()),
                None => commit.delete_key(&key),
            };
            match commit.await {
                Ok(_) => return self.refresh().await,
                Err(Error::KeyMismatch { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    pub(crate) fn roll(&self) -> watch::Receiver<Roll> {
        self.roll.subscribe()
    }

    /// Notes that other machines can connect, unless they would get in as anonymous clients and
    /// that is not allowed.
    pub(crate) fn expose(&self, allows_anonymous: bool) -> bool {
        self.roll.send_if_modified(|roll| {
            let may = allows_anonymous || !roll.admits_anonymous();
            roll.is_exposed |= may;
            roll.lock_if_due();
            may
        })
    }
}

fn key_of(name: &str) -> String {
    format!("{USER_KEY_PREFIX}{name}")
}
