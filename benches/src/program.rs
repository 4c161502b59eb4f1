//! The `stripelog` program. Cargo does not build another package's programs for a benchmark, so
//! each benchmark becomes it when run under its name, and it is never stale.

use std::{
    env,
    ffi::OsStr,
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, ExitCode, Stdio},
};

use anyhow::Result;

use crate::tool;

const NAME: &str = "stripelog";

/// Runs the program if this process was started by [`command`]. Call it first in `main`.
pub fn take_over() -> Option<ExitCode> {
    env::args_os().next().is_some_and(|name| name == NAME).then(stripelog::run)
}

/// The command `verb`, such as `disk replace`, on a store.
pub fn command(verb: &str, store: &Path) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.arg0(NAME).args(verb.split(' ')).arg(store);
    Ok(command)
}

/// Runs a command to its successful end, and discards its output.
pub fn run(verb: &str, store: &Path, arguments: &[&dyn AsRef<OsStr>]) -> Result<()> {
    tool::run(command(verb, store)?.args(arguments).stdout(Stdio::null())).map(drop)
}
