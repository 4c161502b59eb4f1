use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use stripelog_access::{Grant, UserError, Users};
use stripelog_engine::Wait;

use super::{arguments::Listing, global::Global};
use crate::{
    console::Console,
    query::{Query, UserRow},
    table::{row, table},
    terminal,
};

/// Manage who can log in to the daemon, and with what rights
///
/// A RIGHT is read, write or admin on every topic, the same with a prefix, as in read:app-, or
/// monitor. A password is typed at the terminal, or comes from standard input. Once a store has a
/// user, every client must log in. Changes apply at once.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the users and their rights
    List(Listing),
    /// Add a user
    Add {
        #[command(flatten)]
        who: Who,
        /// What the user may do
        #[arg(value_name = "RIGHT")]
        rights: Vec<Grant>,
    },
    /// Change a user's password, which logs the user out
    Password(Who),
    /// Give a user more rights
    Grant(Rights),
    /// Take rights from a user
    Revoke(Rights),
    /// Remove a user
    Remove(Who),
}

#[derive(clap::Args)]
struct Who {
    /// The store's folder
    store: PathBuf,
    /// The name to log in with
    name: String,
}

#[derive(clap::Args)]
struct Rights {
    #[command(flatten)]
    who: Who,
    /// As `user list` shows them
    #[arg(value_name = "RIGHT", required = true)]
    rights: Vec<Grant>,
}

impl Args {
    pub fn changes(&self) -> Option<&Path> {
        match &self.action {
            Action::List(_) => None,
            Action::Add { who, .. } | Action::Password(who) | Action::Remove(who) => {
                Some(&who.store)
            }
            Action::Grant(rights) | Action::Revoke(rights) => Some(&rights.who.store),
        }
    }

    pub fn run(self, global: Global<'_>) -> Result<()> {
        let console = &**global.console;
        match self.action {
            Action::List(listing) => list(global, listing),
            Action::Add { who, rights } => {
                let password = console.new_password()?;
                who.change(global, |users| Ok(users.add(&who.name, &password, &rights).wait()?))
            }
            Action::Password(who) => {
                let password = console.new_password()?;
                who.change(global, |users| Ok(users.set_password(&who.name, &password).wait()?))
            }
            Action::Grant(Rights { who, rights }) => who.change(global, |users| {
                let all = [who.rights(users)?, rights].concat();
                Ok(users.set_grants(&who.name, &all).wait()?)
            }),
            Action::Revoke(Rights { who, rights }) => who.change(global, |users| {
                let mut held = who.rights(users)?;
                if let Some(right) = rights.iter().find(|right| !held.contains(right)) {
                    bail!("{} was not granted {right}, and has: {}", who.name, joined(&held));
                }
                held.retain(|right| !rights.contains(right));
                Ok(users.set_grants(&who.name, &held).wait()?)
            }),
            Action::Remove(who) => {
                who.change(global, |users| Ok(users.remove(&who.name).wait()?))
            }
        }
    }
}

impl Who {
    fn rights(&self, users: &Users) -> Result<Vec<Grant>, UserError> {
        let user = users.list().into_iter().find(|user| user.name == self.name);
        user.map(|user| user.grants).ok_or_else(|| UserError::Unknown(self.name.clone()))
    }

    fn change(&self, global: Global<'_>, change: impl FnOnce(&Users) -> Result<()>) -> Result<()> {
        let _turn = global.take_turn("change of users")?;
        global.site(&self.store)?.write(|held| {
            let users = held.users().wait()?;
            let had_none = users.list().is_empty();
            change(&users)?;
            self.report(&**global.console, &users, had_none);
            Ok(())
        })
    }

    fn report(&self, console: &dyn Console, users: &Users, had_none: bool) {
        match self.rights(users) {
            Ok(rights) => console.confirm(format_args!("{} has: {}.", self.name, joined(&rights))),
            Err(_) => console.confirm(format_args!("Removed {}.", self.name)),
        }
        if had_none {
            console.say("note: this is the first user, so from now on every client must log in");
        } else if users.list().is_empty() {
            console.say(
                "note: no user is left, so a daemon on loopback takes clients without a login",
            );
        }
    }
}

fn joined(rights: &[impl ToString]) -> String {
    let rights = rights.iter().map(ToString::to_string);
    rights.reduce(|all, right| format!("{all} {right}")).unwrap_or_else(|| "no rights".to_owned())
}

fn list(global: Global<'_>, Listing { store, json }: Listing) -> Result<()> {
    let users: Vec<UserRow> = global.access(&store)?.ask(Query::Users, &mut |_, _| Ok(()))?;
    if json {
        return terminal::print_json(&users);
    }
    let rows = users.iter().map(|user| row![user.name, joined(&user.rights)]);
    terminal::print(table("<<", [row!["NAME", "RIGHTS"]].into_iter().chain(rows)))
}
