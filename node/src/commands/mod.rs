//! The command line, with a file for each command.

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
mod status;
mod trim;

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::{Parser, Subcommand, error::ErrorKind};
use stripelog_engine::{Error, FolderError};

use crate::{share::Access, units};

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
  stripelog read data nginx --since '15m ago'";

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    Append(append::Args),
    Read(read::Args),
    Logs(logs::Args),
    Trim(trim::Args),
    Delete(delete::Args),
    Retain(retain::Args),
    Status(status::Args),
    Scrub(scrub::Args),
    Disk(disk::Args),
    Find(find::Args),
    Salvage(salvage::Args),
    Export(export::Args),
    Import(import::Args),
    Bench(bench::Args),
}

impl Cli {
    pub fn run(self) -> Result<()> {
        let global = Global { memory_bytes: self.memory };
        match self.command {
            Command::Init(args) => args.run(),
            Command::Append(args) => args.run(global),
            Command::Read(args) => args.run(global),
            Command::Logs(args) => args.run(global),
            Command::Trim(args) => args.run(global),
            Command::Delete(args) => args.run(global),
            Command::Status(args) => args.run(global),
            Command::Retain(args) => args.run(global),
            Command::Scrub(args) => args.run(global),
            Command::Disk(args) => args.run(global),
            Command::Find(args) => args.run(),
            Command::Salvage(args) => args.run(global),
            Command::Export(args) => args.run(global),
            Command::Import(args) => args.run(global),
            Command::Bench(args) => args.run(global),
        }
    }
}

/// Ends the process as a mistake in the arguments does.
fn wrong_usage(problem: &str) -> ! {
    clap::Error::raw(ErrorKind::ArgumentConflict, format!("{problem}\n")).exit()
}

fn memory(text: &str) -> Result<usize> {
    let bytes = units::size(text)?;
    anyhow::ensure!(bytes >= bytesize::MIB, "the least is 1MiB; give a unit, as in 256MiB");
    Ok(bytes.try_into()?)
}

/// The options of every command.
#[derive(Clone, Copy)]
struct Global {
    memory_bytes: Option<usize>,
}

impl Global {
    fn access(self, store: PathBuf) -> Result<Access> {
        Access::new(store, self.memory_bytes).map_err(|error| match error.downcast_ref() {
            Some(Error::Folder(FolderError::NoStore(_))) => {
                anyhow!(
                    "{error}, or make a store with `stripelog init` or `append --create`; if only \
                     the folder is lost, `stripelog find` makes it again"
                )
            }
            _ => error,
        })
    }
}
