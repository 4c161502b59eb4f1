//! A caller's console, as the daemon has it.
//!
//! Output goes through the socket, so a stuck or closed pipe is the caller's own affair. Input is
//! read from the caller's open files, at no cost.

use std::{
    fs::File,
    io::{self, BufReader, ErrorKind, PipeReader, Read},
    os::unix::net::UnixStream,
    path::Path,
    sync::Arc,
};

use anyhow::{Context, Result};
use indicatif::{MultiProgress, ProgressDrawTarget, TermLike};
use parking_lot::Mutex;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::retry_on_intr,
};
use serde::de::DeserializeOwned;

use super::wire::{self, Call, Outcome, Reply};
use crate::{
    console::{Console, Surroundings},
    lines::Input,
};

const GONE: &str = "the caller has gone";
const DRAWS_PER_SECOND: u8 = 20;

pub struct Remote {
    line: Arc<Line>,
    surroundings: Surroundings,
    bars: MultiProgress,
}

#[derive(Debug)]
struct Line {
    caller: UnixStream,
    /// Held from a message to its answer.
    turn: Mutex<()>,
    /// Hangs up when the daemon begins to stop.
    stopping: Arc<PipeReader>,
}

impl Remote {
    pub fn new(caller: UnixStream, surroundings: Surroundings, stopping: Arc<PipeReader>) -> Self {
        let line = Arc::new(Line { caller, turn: Mutex::default(), stopping });
        let target = surroundings.columns.map_or_else(ProgressDrawTarget::hidden, |columns| {
            let screen = Screen { line: line.clone(), columns, frame: Mutex::default() };
            ProgressDrawTarget::term_like_with_hz(Box::new(screen), DRAWS_PER_SECOND)
        });
        Self { line, surroundings, bars: MultiProgress::with_draw_target(target) }
    }

    pub fn end(&self, outcome: Outcome) -> io::Result<()> {
        self.line.tell(&Reply::End(outcome), &[])
    }
}

impl Line {
    fn tell(&self, reply: &Reply, bytes: &[u8]) -> io::Result<()> {
        let _turn = self.turn.lock();
        wire::send(&self.caller, reply, &[bytes])
    }

    fn call<T: DeserializeOwned>(&self, call: Call, bytes: &[u8]) -> Result<T> {
        let _turn = self.turn.lock();
        wire::send(&self.caller, &Reply::Call(call), &[bytes]).context(GONE)?;
        self.outcome()
    }

    fn outcome<T: DeserializeOwned>(&self) -> Result<T> {
        // The caller sends nothing unasked, so the buffer takes no part of a later message.
        let outcome = wire::receive::<Outcome>(&mut BufReader::new(&self.caller), &mut Vec::new())?;
        Ok(serde_json::from_value(outcome.context(GONE)??)?)
    }

    /// Fails if the command should end. Else it first waits until `file` can be read.
    fn watch(&self, file: Option<&File>) -> io::Result<()> {
        let mut watched = vec![
            PollFd::new(&self.caller, PollFlags::RDHUP),
            PollFd::new(&*self.stopping, PollFlags::IN),
        ];
        watched.extend(file.map(|file| PollFd::new(file, PollFlags::IN)));
        let timeout = file.is_none().then(Timespec::default);
        retry_on_intr(|| poll(&mut watched, timeout.as_ref()))?;
        let mut causes = watched.iter().zip([GONE, "the daemon is stopping"]);
        let cause = causes.find(|(it, _)| !it.revents().is_empty());
        cause.map_or(Ok(()), |(_, cause)| Err(io::Error::other(cause)))
    }
}

impl Console for Remote {
    fn surroundings(&self) -> &Surroundings {
        &self.surroundings
    }

    fn print(&self, data: &[u8]) -> Result<()> {
        self.line.call(Call::Print, data)
    }

    fn sync_output(&self) -> Result<()> {
        self.line.call(Call::SyncOutput, &[])
    }

    fn show(&self, text: &str) {
        let _ = self.line.tell(&Reply::Show, text.as_bytes());
    }

    fn bars(&self) -> &MultiProgress {
        &self.bars
    }

    fn check_input(&self, path: &Path) -> Result<Input> {
        self.line.call(Call::CheckInput(path.into()), &[])
    }

    fn open_input(&self, input: &Input) -> Result<Box<dyn Read + Send>> {
        let line = self.line.clone();
        let _turn = self.line.turn.lock();
        wire::send(&line.caller, &Reply::Call(Call::OpenInput(input.clone())), &[])
            .context(GONE)?;
        let file = wire::receive_file(&line.caller).context(GONE)?;
        line.outcome::<()>()?;
        let file =
            file.context("the daemon cannot take the file; raise its limit on open files")?;
        Ok(Box::new(Borrowed { file: file.into(), line }))
    }

    fn new_password(&self) -> Result<String> {
        self.line.call(Call::NewPassword, &[])
    }

    fn defer_interruption(&self) {
        let _ = self.line.call::<()>(Call::DeferInterruption, &[]);
    }

    fn check_interruption(&self) -> Result<()> {
        Ok(self.line.watch(None)?)
    }
}

/// A caller's file, which is read only while the caller is there.
struct Borrowed {
    file: File,
    line: Arc<Line>,
}

impl Read for Borrowed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            self.line.watch(Some(&self.file))?;
            match self.file.read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                outcome => return outcome,
            }
        }
    }
}

/// The caller's terminal, for progress bars.
#[derive(Debug)]
struct Screen {
    line: Arc<Line>,
    columns: u16,
    frame: Mutex<String>,
}

impl Screen {
    fn move_cursor(&self, steps: usize, direction: char) -> io::Result<()> {
        // A terminal takes 0 for 1.
        if steps == 0 { Ok(()) } else { self.write_str(&format!("\x1b[{steps}{direction}")) }
    }
}

impl TermLike for Screen {
    fn width(&self) -> u16 {
        self.columns
    }

    fn move_cursor_up(&self, steps: usize) -> io::Result<()> {
        self.move_cursor(steps, 'A')
    }

    fn move_cursor_down(&self, steps: usize) -> io::Result<()> {
        self.move_cursor(steps, 'B')
    }

    fn move_cursor_right(&self, steps: usize) -> io::Result<()> {
        self.move_cursor(steps, 'C')
    }

    fn move_cursor_left(&self, steps: usize) -> io::Result<()> {
        self.move_cursor(steps, 'D')
    }

    fn write_line(&self, text: &str) -> io::Result<()> {
        self.write_str(&format!("{text}\n"))
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        self.frame.lock().push_str(text);
        Ok(())
    }

    fn clear_line(&self) -> io::Result<()> {
        self.write_str("\r\x1b[2K")
    }

    fn flush(&self) -> io::Result<()> {
        let frame = std::mem::take(&mut *self.frame.lock());
        // Not an error, at which `MultiProgress::suspend` would panic. The command finds out.
        let _ = self.line.tell(&Reply::Show, frame.as_bytes());
        Ok(())
    }
}
