//! What a command has of the person or script that typed it, whichever process it runs in.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use indicatif::{MultiProgress, ProgressBar};
use serde::{Deserialize, Serialize};

use crate::{lines::Input, password, shutdown, terminal};

/// What does not change while a command runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Surroundings {
    /// Where relative paths start.
    pub folder: PathBuf,
    pub is_input_a_terminal: bool,
    pub is_output_a_terminal: bool,
    pub are_messages_seen: bool,
    /// The terminal's width, if progress is drawn.
    pub columns: Option<u16>,
}

pub trait Console: Send + Sync {
    fn surroundings(&self) -> &Surroundings;

    /// Writes to standard output at once.
    fn print(&self, data: &[u8]) -> Result<()>;

    /// Makes the output durable, if it is a file.
    fn sync_output(&self) -> Result<()>;

    /// Writes to standard error, as it is.
    fn show(&self, text: &str);

    fn bars(&self) -> &MultiProgress;

    /// As [`Input::check`], with the caller's permissions.
    fn check_input(&self, path: &Path) -> Result<Input>;

    fn open_input(&self, input: &Input) -> Result<Box<dyn Read + Send>>;

    fn new_password(&self) -> Result<String>;

    /// From now on Ctrl-C waits for the command, which looks out for it.
    fn defer_interruption(&self);

    /// Fails once the command should end early.
    fn check_interruption(&self) -> Result<()>;
}

impl dyn Console + '_ {
    pub fn print_json(&self, value: &impl Serialize) -> Result<()> {
        self.print(terminal::json(value)?.as_bytes())
    }

    pub fn say(&self, message: impl Display) {
        self.bars().suspend(|| self.show(&format!("{message}\n")));
    }

    pub fn warn(&self, message: impl Display) {
        self.say(format_args!("warning: {message}"));
    }

    /// For what a person likes to see and a script's log is better without.
    pub fn confirm(&self, message: impl Display) {
        if self.surroundings().are_messages_seen {
            self.say(message);
        }
    }

    pub fn progress(&self, template: &str, length: Option<u64>) -> ProgressBar {
        terminal::progress_among(self.bars(), template, length)
    }

    pub fn spinner(&self, doing: &'static str) -> ProgressBar {
        self.progress(terminal::SPINNER, None).with_message(doing)
    }

    /// A path as the caller means it.
    pub fn locate(&self, path: &Path) -> PathBuf {
        self.surroundings().folder.join(path)
    }
}

/// This process's own.
pub struct Own(Surroundings);

impl Own {
    pub fn new() -> Self {
        Self(Surroundings {
            // If it has been deleted, relative paths lead nowhere for the daemon either.
            folder: std::env::current_dir().unwrap_or_else(|_| "/nonexistent".into()),
            is_input_a_terminal: io::stdin().is_terminal(),
            is_output_a_terminal: io::stdout().is_terminal(),
            are_messages_seen: io::stderr().is_terminal(),
            columns: terminal::columns(),
        })
    }
}

impl Console for Own {
    fn surroundings(&self) -> &Surroundings {
        &self.0
    }

    fn print(&self, data: &[u8]) -> Result<()> {
        terminal::print(data)
    }

    fn sync_output(&self) -> Result<()> {
        match terminal::is_output_a_file() {
            true => rustix::fs::fsync(io::stdout()).context("cannot write the output"),
            false => Ok(()),
        }
    }

    fn show(&self, text: &str) {
        terminal::show(text);
    }

    fn bars(&self) -> &MultiProgress {
        &terminal::BARS
    }

    fn check_input(&self, path: &Path) -> Result<Input> {
        Input::check(path)
    }

    fn open_input(&self, input: &Input) -> Result<Box<dyn Read + Send>> {
        Ok(Box::new(input.open()?))
    }

    fn new_password(&self) -> Result<String> {
        password::read()
    }

    fn defer_interruption(&self) {
        shutdown::defer();
    }

    fn check_interruption(&self) -> Result<()> {
        ensure!(!shutdown::is_requested(), "interrupted");
        Ok(())
    }
}
