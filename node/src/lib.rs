//! The `stripelog` command line, on the engine's public API. It is a library so that benchmarks
//! can share [`mod@bench`].

// Each module uses only those above it.
mod advice;
mod name;
mod paced;
mod password;
mod shutdown;
mod table;
mod terminal;
mod traffic;
mod units;

mod archive;
pub mod bench;
mod lines;
mod losses;
mod settings;

mod console;

mod held;

mod query;
mod upkeep;

mod share;

mod serve;

mod commands;

use std::process::ExitCode;

use clap::Parser;

/// Runs the command in this process's arguments.
pub fn run() -> ExitCode {
    let cli = commands::Cli::parse();
    let outcome = cli.run();
    shutdown::exit_if_requested();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => match error.downcast_ref() {
            Some(terminal::ClosedPipe { is_failure: false }) => ExitCode::SUCCESS,
            Some(terminal::ClosedPipe { is_failure: true }) => ExitCode::FAILURE,
            None => {
                terminal::say(format_args!("error: {error:#}"));
                ExitCode::from(if error.is::<terminal::WrongUsage>() { 2 } else { 1 })
            }
        },
    }
}
