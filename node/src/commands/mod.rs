//! The command line, with a file for each command.

mod arguments;
mod global;

mod append;
mod bench;
mod delete;
mod disk;
mod export;
mod find;
mod import;
mod init;
mod logs;
mod read;
mod retain;
mod salvage;
mod scrub;
mod search;
mod serve;
mod status;
mod topic;
mod trim;
mod user;

use std::{ffi::OsString, path::Path, sync::Arc};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::{
    console::{Console, Own},
    serve::Desk,
    share::Loan,
    terminal, units,
};
use global::Global;

/// Stores logs on a few SSDs and many HDDs, erasure-coded from the first write.
#[derive(Parser)]
#[command(name = "stripelog", version, after_help = EXAMPLE)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The memory budget, in place of the one in stripelog.toml
    #[arg(long, global = true, value_name = "SIZE", value_parser = memory, display_order = 100)]
    memory: Option<usize>,
}

const EXAMPLE: &str = "\
Example:
  stripelog append --create data nginx /var/log/nginx/access.log
  stripelog read data nginx --since '15m ago'
  stripelog serve data";

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    Serve(serve::Args),
    Append(append::Args),
    Read(read::Args),
    Search(search::Args),
    Logs(logs::Args),
    Topic(topic::Args),
    Trim(trim::Args),
    Delete(delete::Args),
    Retain(retain::Args),
    User(user::Args),
    Status(status::Args),
    Scrub(scrub::Args),
    Disk(disk::Args),
    Find(find::Args),
    Salvage(salvage::Args),
    Export(export::Args),
    Import(import::Args),
    Bench(bench::Args),
    /// Print a script with which a shell completes this program's commands
    Completions {
        shell: Shell,
    },
}

impl Cli {
    pub fn run(self) -> Result<()> {
        if !matches!(self.command, Command::Serve(_)) {
            terminal::show_engine_warnings();
        }
        let console: Arc<dyn Console> = Arc::new(Own::new());
        let global = Global { console: &console, memory_bytes: self.memory, desk: None };
        // What is wrong with the store is for the command to say, or to put right.
        let access = self.command.changes().and_then(|store| global.access(store).ok());
        let files = if let Command::Append(args) = &self.command { &args.files[..] } else { &[] };
        let loan = Loan { console: &*console, files };
        if access.map_or(Ok(false), |access| access.hand_to_daemon(&loan))? {
            return Ok(());
        }
        self.command.run(global)
    }
}

fn run_in_daemon(arguments: Vec<OsString>, console: &Arc<dyn Console>, desk: &Desk) -> Result<()> {
    let command = Cli::try_parse_from(arguments).ok().map(|cli| cli.command);
    match command.filter(|command| command.changes().is_some()) {
        Some(command) => command.run(Global { console, memory_bytes: None, desk: Some(desk) }),
        None => anyhow::bail!("the daemon is of another release, which lacks this; restart it"),
    }
}

impl Command {
    /// The store that it needs as a writer. Such a command keeps to its [`Console`], since it may
    /// run in the daemon.
    fn changes(&self) -> Option<&Path> {
        match self {
            Self::Append(append::Args { store, .. })
            | Self::Trim(trim::Args { store, .. })
            | Self::Delete(delete::Args { store, .. })
            | Self::Scrub(scrub::Args { store, .. })
            | Self::Salvage(salvage::Args { store, .. })
            | Self::Export(export::Args { store, .. })
            | Self::Import(import::Args { store, .. })
            | Self::Bench(bench::Args { store, .. }) => Some(store),
            Self::Retain(args) => args.limits.are_given().then_some(&args.store),
            Self::Disk(args) => Some(args.store()),
            Self::Topic(args) => args.changes(),
            Self::User(args) => args.changes(),
            Self::Init(_)
            | Self::Serve(_)
            | Self::Read(_)
            | Self::Search(_)
            | Self::Logs(_)
            | Self::Status(_)
            | Self::Find(_)
            | Self::Completions { .. } => None,
        }
    }

    fn run(self, global: Global<'_>) -> Result<()> {
        match self {
            Self::Init(args) => args.run(),
            Self::Serve(args) => args.run(global, run_in_daemon),
            Self::Append(args) => args.run(global),
            Self::Read(args) => args.run(global),
            Self::Search(args) => args.run(global),
            Self::Logs(args) => args.run(global),
            Self::Topic(args) => args.run(global),
            Self::Trim(args) => args.run(global),
            Self::Delete(args) => args.run(global),
            Self::Retain(args) => args.run(global),
            Self::User(args) => args.run(global),
            Self::Status(args) => args.run(global),
            Self::Scrub(args) => args.run(global),
            Self::Disk(args) => args.run(global),
            Self::Find(args) => args.run(),
            Self::Salvage(args) => args.run(global),
            Self::Export(args) => args.run(global),
            Self::Import(args) => args.run(global),
            Self::Bench(args) => args.run(global),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "stripelog", &mut script);
                terminal::print(script)
            }
        }
    }
}

fn memory(text: &str) -> Result<usize> {
    let bytes = units::size(text)?;
    anyhow::ensure!(bytes >= bytesize::MIB, "the least is 1MiB; give a unit, as in 256MiB");
    Ok(bytes.try_into()?)
}
