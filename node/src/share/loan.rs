//! The caller's side of a [`Remote`](super::remote::Remote) console.

use std::{
    fs::File,
    io::{self, IsTerminal, Read, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    path::{Path, PathBuf},
    thread,
};

use anyhow::{Result, ensure};
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use serde_json::{Value, to_value};

use super::wire::{self, Call};
use crate::{console::Console, lines::Input};

/// What a command lends the daemon. Root may be calling one that runs as another user, so it is no
/// more than was meant.
pub struct Loan<'a> {
    pub console: &'a dyn Console,
    /// The files that it may read, besides standard input.
    pub files: &'a [PathBuf],
}

impl Loan<'_> {
    pub(super) fn carry_out(&self, call: Call, bytes: &[u8], daemon: &UnixStream) -> Result<Value> {
        match call {
            Call::Print => self.console.print(bytes)?,
            Call::SyncOutput => self.console.sync_output()?,
            Call::DeferInterruption => self.console.defer_interruption(),
            Call::NewPassword => return Ok(self.console.new_password()?.into()),
            Call::CheckInput(path) => {
                self.check_is_lent(path.as_ref())?;
                return Ok(to_value(self.console.check_input(path.as_ref())?)?);
            }
            Call::OpenInput(input) => {
                let file = self.open(&input);
                wire::send_file(daemon, file.as_ref().ok().map(AsFd::as_fd))?;
                file?;
            }
        }
        Ok(Value::Null)
    }

    fn check_is_lent(&self, path: &Path) -> Result<()> {
        let is_lent = path == Input::STDIN || self.files.iter().any(|file| file == path);
        ensure!(is_lent, "the daemon asked for {path:?}, which is no input of the command");
        Ok(())
    }

    fn open(&self, input: &Input) -> Result<OwnedFd> {
        self.check_is_lent(input.path())?;
        let file = input.open_at_once()?;
        if file.is_terminal() { relay(file) } else { Ok(file.into()) }
    }
}

/// Ctrl-Z would not stop the daemon from reading a terminal, and so taking what is meant for the shell.
fn relay(mut terminal: File) -> Result<OwnedFd> {
    let (reader, mut writer) = io::pipe()?;
    fcntl_setfl(&terminal, fcntl_getfl(&terminal)? - OFlags::NONBLOCK)?;
    // Not by `io::copy`, whose splice would lock the pipe while it waits for the terminal.
    let mut copy = move || {
        let mut line = [0; 4096];
        while let bytes @ 1.. = terminal.read(&mut line)? {
            writer.write_all(&line[..bytes])?;
        }
        io::Result::Ok(())
    };
    thread::Builder::new().spawn(move || copy().ok())?;
    Ok(reader.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::console::Own;

    #[test]
    fn only_the_commands_own_files_are_lent() {
        let [named, other] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        let loan = Loan { console: &Own::new(), files: &[named.path().into()] };
        let (caller, daemon) = UnixStream::pair().unwrap();
        for (file, is_lent) in [(named, true), (other, false)] {
            let call = Call::OpenInput(Input::check(file.path()).unwrap());
            assert_eq!(loan.carry_out(call, &[], &caller).is_ok(), is_lent);
            assert_eq!(wire::receive_file(&daemon).unwrap().is_some(), is_lent);
        }
    }
}
